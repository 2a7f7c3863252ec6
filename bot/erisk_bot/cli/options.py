"""Arguments and options that several commands share."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import erisk_runs
from erisk_runs import InputError

if TYPE_CHECKING:
    from erisk_bot.corpus import Corpus

RANKS_AT = ",".join(map(str, erisk_runs.RANKS_AT))

Corpora = Annotated[
    list[Path], Argument(metavar="CORPUS", help="Folders, zips, tables or journals.")
]
Truth = Annotated[Path | None, Option(help="A truth file that lies apart from the corpus.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS=YOURS", help="A table's own name for a column: nick=author."),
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
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Offset = Annotated[int, Option(help="Add this to every alert's delay.")]
RanksAt = Annotated[str, Option(metavar="N,N...", help="Rank the users after so many rounds.")]


def corpus_from(paths: list[Path], truth: Path | None, columns: list[str] | None) -> Corpus:
    from erisk_bot.corpus import read_corpus

    return read_corpus(paths, columns=pairs(columns, "--column"), truth=truth)


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    for pair in given or ():
        if "=" not in pair:
            raise InputError(f"{option} takes NAME=VALUE, not '{pair}'")
    return {name.strip(): value.strip() for name, value in (p.split("=", 1) for p in given or ())}


def overrides(given: list[str] | None) -> dict[str, Any]:
    """Values are read as a runs file would have them, but words need no quotes."""

    def value(text: str) -> Any:
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            return text

    return {name: value(text) for name, text in pairs(given, "--set").items()}


def numbers(given: str) -> list[int]:
    parts = given.replace(",", " ").split()
    if not all(part.isdecimal() and int(part) for part in parts):
        raise InputError(f"--ranks-at takes numbers of rounds, such as {RANKS_AT}, not '{given}'")
    return sorted({int(part) for part in parts})
