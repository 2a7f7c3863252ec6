"""The posts in a table or an EXIST file, one at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict

from erisk_bot.formats.tables import advising, is_table, read_rows
from erisk_bot.formats.text import inert
from erisk_bot.formats.values import holds_lists, opens_list, parse_text
from erisk_bot.posts import exist
from erisk_runs.classifiers import Post
from erisk_runs.classifiers.pictures import open_picture
from erisk_runs.support.errors import InputError, at
from erisk_runs.support.settings import validated

Names = Annotated[list[str], BeforeValidator(lambda n: [n] if isinstance(n, str) else n)]


class Columns(BaseModel):
    """Where a file of posts keeps what."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    text: str = "text"
    image: str = "image"  # read only for a classifier of pictures
    label: Names = []  # one column of labels, or a column of 0 and 1 for each label
    id: Names = []  # rows that agree in these and in the text are votes on one post
    ignore: Names = []  # labels that are no vote

    def but(self, named: dict[str, Any]) -> Columns:
        return validated(
            Columns, dict(self) | {key: value for key, value in named.items() if value}
        )


class PostRow(NamedTuple):
    place: str
    cells: Mapping[str, object]
    id: tuple[str, ...]
    post: Post

    @property
    def name(self) -> str:
        """The post's id in a run file."""
        return "|".join(self.id)

    @property
    def key(self) -> tuple[str, ...]:
        """Tells the post in another row or file, even once a spreadsheet has saved it."""
        return key_of(*self.id, self.post.text)


def read_posts(
    path: Path, columns: Columns, *, pictures: bool = False, needed: Sequence[str] = ()
) -> Iterator[PostRow]:
    """Every cell is kept. Without `pictures`, no image is looked for."""
    if exist.is_json(path):
        entries, columns = exist.read_entries(path), Columns(image=exist.IMAGE, id=[exist.ID])
    elif is_table(path):
        required = [columns.text, *columns.id, *needed, *([columns.image] if pictures else [])]
        rows = read_rows(path, required, ["id", exist.ID, "split"], others=True)
        rows = advising("name the columns with --text, --label, --id or --image", rows)
        entries = ((f"{path}, line {line}", row) for line, row in rows)
    else:
        raise InputError(f"{path}: posts come as .csv, .tsv, .jsonl, .parquet or EXIST's .json")
    listed = cache(lambda: holds_lists(r[columns.text] for _, r in read_rows(path, [columns.text])))
    place = None
    for place, cells in entries:
        with at(place):
            if opens_list(cells[columns.text]) and is_table(path) and listed():
                raise InputError("the texts are lists; give each post a row of its own")
            ids, text = ids_in(cells, columns.id), parse_text(cells[columns.text], "text")
            image = _image(cells.get(columns.image), path.parent) if pictures else None
        yield PostRow(place, cells, ids, Post(text, image))
    if place is None:
        raise InputError(f"{path} holds no posts")


def ids_in(cells: Mapping[str, object], names: Sequence[str]) -> tuple[str, ...]:
    names = names or (["id"] if "id" in cells else [exist.ID])
    return tuple(whole(parse_text(cells[name], "id")) for name in names if name in cells)


def key_of(*parts: str) -> tuple[str, ...]:
    return tuple(inert(" ".join(part.split())) for part in parts)


def whole(text: str) -> str:
    """A whole number as it was, before some tool took it for a float."""
    return re.sub(r"^(-?\d+)([.,]0+)?(e\+0+)?$", r"\1", text, flags=re.IGNORECASE)


def _image(value: object, folder: Path) -> Path:
    if not (name := parse_text(value, "image")):
        raise InputError("the post names no image, and this classifier needs one")
    path = folder / name.replace("\\", "/")
    with open_picture(path):
        return path
