"""Reading a table of scores that were computed elsewhere."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from erisk_bot.corpus import read_rows
from erisk_runs import InputError
from erisk_runs.cohort import Cohort
from erisk_runs.errors import some
from erisk_runs.stage import Floats


def read_scores(path: Path, truth: Mapping[str, int]) -> tuple[Cohort, Floats]:
    """A table of `nick`, `round` and `score`, with a row for every writing, in any order."""
    by_user: dict[str, dict[int, float]] = defaultdict(dict)
    for line, row in read_rows(path, ("nick", "round", "score")):
        nick, where = str(row["nick"]).strip(), f"{path}, row {line}"
        number, score = _number(row, "round", where), _number(row, "score", where)
        if not number.is_integer():
            raise InputError(f"{where}: the round {row['round']!r} is not a whole number")
        if int(number) in by_user[nick]:
            raise InputError(f"{where}: a second score for {nick} in round {int(number)}")
        by_user[nick][int(number)] = score
    if unlabelled := sorted(by_user.keys() - truth.keys()):
        raise InputError(f"{path}: these users have no label: {some(unlabelled)}")
    nicks = sorted(by_user)
    if len({truth[nick] for nick in nicks}) < 2:
        raise InputError(f"{path}: tuning needs scores of both positive and control users")
    if gapped := [n for n in nicks if max(by_user[n]) - min(by_user[n]) >= len(by_user[n])]:
        raise InputError(f"{path}: rounds are missing for {some(gapped)}; score every writing")
    scores = [score for nick in nicks for _, score in sorted(by_user[nick].items())]
    return Cohort([len(by_user[n]) for n in nicks], [truth[n] == 1 for n in nicks]), np.array(
        scores
    )


def _number(row: Mapping[str, object], column: str, where: str) -> float:
    try:
        number = float(
            str(row[column]).replace(",", ".") if column == "score" else str(row[column])
        )
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where}: the {column} {row[column]!r} is not a number")
    return number
