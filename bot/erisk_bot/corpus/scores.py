"""Reading a table of scores that were computed elsewhere."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import structlog

from erisk_bot.formats.tables import read_rows
from erisk_bot.formats.values import parse_number, parse_text, quote
from erisk_runs import InputError
from erisk_runs.core.folds import Cohort
from erisk_runs.support.arrays import Floats
from erisk_runs.support.errors import some

log = structlog.get_logger()


def read_scores(path: Path, truth: Mapping[str, int]) -> tuple[Cohort, Floats]:
    """A table of `nick`, `round` and `score`, with a row for every writing, in any order."""
    by_user = _by_user(path)
    nicks = sorted(by_user)
    if unlabelled := [nick for nick in nicks if nick not in truth]:
        raise InputError(f"{path}: these users have no label: {some(unlabelled)}")
    if len({truth[nick] for nick in nicks}) < 2:
        raise InputError(f"{path}: tuning needs scores of both positive and control users")
    first = min(1, *(min(rounds) for rounds in by_user.values()))
    if gapped := [nick for nick in nicks if max(by_user[nick]) - first >= len(by_user[nick])]:
        raise InputError(
            f"{path}: rounds are missing for {some(gapped)}; "
            f"score every writing of a user, from round {first} on"
        )
    if unscored := sorted(truth.keys() - by_user):
        log.warning(f"{path} has no score for {some(unscored)}, so tuning leaves them out")
    scores = [score for nick in nicks for _, score in sorted(by_user[nick].items())]
    cohort = Cohort([len(by_user[nick]) for nick in nicks], [truth[nick] == 1 for nick in nicks])
    return cohort, np.array(scores)


def _by_user(path: Path) -> dict[str, dict[int, float]]:
    by_user: dict[str, dict[int, float]] = defaultdict(dict)
    for line, row in read_rows(path, ("nick", "round", "score")):
        try:
            if not (nick := parse_text(row["nick"], "nick")):
                raise InputError("the nick is blank")
            number = _number(row["round"], "round")
            if number < 0 or not number.is_integer():
                raise InputError(f"the round is {quote(row['round'])}; count from 0 or from 1")
            if int(number) in by_user[nick]:
                raise InputError(f"a second score for {nick} in round {number:.0f}")
            by_user[nick][int(number)] = _number(row["score"], "score")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    return by_user


def _number(value: object, column: str) -> float:
    """A score may have a decimal comma; in a round, a comma could as well mark thousands."""
    number = math.nan if column == "round" and "," in str(value) else parse_number(value)
    if not math.isfinite(number):
        raise InputError(f"the {column} is {quote(value)}, which is not a number")
    return number
