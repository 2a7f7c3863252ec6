"""The entries of a table or an EXIST file, one at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from erisk_bot.formats.tables import is_table, read_rows
from erisk_bot.formats.text import inert
from erisk_bot.formats.values import parse_text
from erisk_bot.posts import exist
from erisk_bot.posts.ballots import whole
from erisk_bot.posts.columns import Columns
from erisk_runs.classifiers import Post
from erisk_runs.errors import InputError, at
from erisk_runs.posts.pictures import open_picture


class Record(NamedTuple):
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
        return tuple(inert(" ".join(part.split())) for part in (*self.id, self.post.text))


def read_records(
    path: Path, columns: Columns, *, pictures: bool = False, needed: Sequence[str] = ()
) -> Iterator[Record]:
    """Every cell is kept. Without `pictures`, no image is looked for."""
    if exist.is_json(path):
        entries, columns = exist.read_entries(path), exist.COLUMNS
    elif is_table(path):
        required = [columns.text, *columns.id, *needed, *([columns.image] if pictures else [])]
        rows = read_rows(path, required, ["id", "split"], others=True)
        entries = ((f"{path}, line {line}", row) for line, row in rows)
    else:
        raise InputError(f"{path}: posts come as .csv, .tsv, .jsonl, .parquet or EXIST's .json")
    place = None
    for place, cells in entries:
        with at(place):
            ids = tuple(
                whole(parse_text(cells[n], "id")) for n in columns.id or ["id"] if n in cells
            )
            text = parse_text(cells[columns.text], "text")
            image = _image(cells.get(columns.image), path.parent) if pictures else None
        yield Record(place, cells, ids, Post(text, image))
    if place is None:
        raise InputError(f"{path} holds no posts")


def _image(value: object, folder: Path) -> Path:
    if not (name := parse_text(value, "image")):
        raise InputError("the post names no image, and this classifier needs one")
    path = folder / name.replace("\\", "/")
    with open_picture(path):
        return path
