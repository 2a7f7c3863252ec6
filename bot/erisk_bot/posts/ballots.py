"""The vote in a table's row, and the many spellings of one label."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from erisk_bot.formats.values import is_missing, parse_flag, parse_text, quote
from erisk_runs.errors import InputError, some

_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")


def label_columns(cells: Mapping[str, object], patterns: Sequence[str]) -> list[str]:
    """The columns that are named, where * stands for anything."""
    found: list[str] = []
    for pattern in patterns:
        wanted = pattern.strip().lower().replace("[", "[[]")
        if not (names := [name for name in cells if fnmatchcase(name.strip().lower(), wanted)]):
            raise InputError(f"no column named '{pattern}' (found: {some(cells, 12)})")
        found += names
    return list(dict.fromkeys(found))


def vote_in(cells: Mapping[str, object], names: Sequence[str]) -> list[str] | None:
    """One column holds labels; several say, each for its own label, whether it holds."""
    if len(names) == 1:
        return labels_in(cells.get(names[0]))
    flags = {name: parse_flag(cells.get(name), f"column '{name}'") for name in names}
    if all(flag is None for flag in flags.values()):
        return None
    return [name.strip() for name, flag in flags.items() if flag]


def labels_in(cell: object) -> list[str] | None:
    """A label, `a|b`, or a list, even as pandas writes one into CSV. None if nothing is said."""
    if isinstance(cell, list):
        return [parse_text(item, "label") for item in cell]
    text = parse_text(cell, "label")
    if is_missing(text) and text.lower() != "none":
        return None
    listed = text.startswith("[") and text.endswith("]")
    parts = map("".join, _LISTED.findall(text[1:-1])) if listed else text.split("|")
    return [part.strip() for part in parts if part.strip()]


def folded(label: str) -> str:
    """What stays the same when a spreadsheet or a typist spells a label anew."""
    plain = unicodedata.normalize("NFKC", label).casefold().replace("\N{MINUS SIGN}", "-")
    return whole(" ".join(plain.split()).lstrip("'").removesuffix("."))


def whole(text: str) -> str:
    """A whole number as it was, before some tool took it for a float."""
    return re.sub(r"^(-?\d+)([.,]0+)?(e\+0+)?$", r"\1", text)


class Labels:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self._spelt = {folded(name): name for name in self.names}

    def named(self, label: str) -> str:
        if (name := self._spelt.get(folded(label))) is None:
            raise InputError(f"unknown label {quote(label)}; the labels are {some(self.names, 12)}")
        return name

    def column(self, label: str) -> int:
        return self.names.index(self.named(label))
