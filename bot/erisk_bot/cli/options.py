"""Arguments and options that several commands share."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import erisk_runs
from erisk_runs import InputError

if TYPE_CHECKING:
    from erisk_bot.api.sources import Reading

RANKS_AT = ",".join(map(str, erisk_runs.RANKS_AT))

Corpora = Annotated[
    list[Path], Argument(metavar="CORPUS", help="Folders, zips, tables or journals.")
]
Truth = Annotated[Path | None, Option(help="A truth file that lies apart from the corpus.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="OURS=YOURS",
        help="A table's own name for a column: nick=author. "
        "Of several for one of ours, the first with a value counts.",
    ),
]
Positive = Annotated[
    list[str] | None,
    Option(metavar="WORD", help="A label that means 'at risk'; may be repeated."),
]
SameUsers = Annotated[
    bool,
    Option("--same-users", help="An id means one person in all the corpora: join their writings."),
]
Journal = Annotated[Path, Option(dir_okay=False, help="The journal's file.")]
Models = Annotated[Path | None, Option(help="The models folder.  [default: models]")]
Runs = Annotated[
    str | None,
    Option(metavar="PRESET|FILE", help="Runs that need no training, instead of the models."),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="STAGE.SETTING=VALUE", help="Change a setting of what --runs names."),
]
AcceptChanges = Annotated[
    bool, Option("--accept-changes", help="Go on though code or settings have changed.")
]
Seed = Annotated[int | None, Option(help="Of the folds and of the models.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Offset = Annotated[int, Option(help="Add this to every alert's delay.")]
RanksAt = Annotated[str, Option(metavar="N,N...", help="Rank the users after so many rounds.")]


def reading(
    truth: Path | None, columns: list[str] | None, positive: list[str] | None, same_users: bool
) -> Reading:
    how: Reading = labelling(columns, positive) | {"truth": truth, "same_users": same_users}
    return how


def labelling(columns: list[str] | None, positive: list[str] | None) -> Any:
    return {"columns": _column_names(columns), "positive": positive or ()}


def _column_names(given: list[str] | None) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for ours, theirs in _pairs(given, "--column"):
        names.setdefault(ours, []).append(theirs)
    return names


def _pairs(given: list[str] | None, option: str) -> Iterator[tuple[str, str]]:
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not '{pair}'")
        yield name.strip(), value.strip()


def overrides(given: list[str] | None) -> dict[str, Any]:
    """Values are read as a runs file would have them, but words need no quotes."""
    return {name: _value(text) for name, text in _pairs(given, "--set")}


def grid(given: list[str] | None) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for name, text in _pairs(given, "--vary"):
        if isinstance(listed := _value(f"[{text}]"), str):
            listed = [_value(word.strip()) for word in text.split(",") if word.strip()]
        values.setdefault(name, []).extend(listed)
    return values


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def numbers(given: str) -> list[int]:
    parts = given.replace(",", " ").split()
    if not all(part.isdecimal() and int(part) for part in parts):
        raise InputError(f"--ranks-at takes numbers of rounds, such as {RANKS_AT}, not '{given}'")
    return sorted({int(part) for part in parts})
