"""Single values, whether a spreadsheet, pandas or a JSON writer spelt them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import TypeVar, cast

from erisk_runs.errors import InputError
from erisk_runs.writing import tidy

T = TypeVar("T")

TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
_LABELS = {
    **dict.fromkeys(["1", "true", "yes", "pos", "positive"], 1),
    **dict.fromkeys(["0", "false", "no", "neg", "negative"], 0),
}


def is_missing(text: str) -> bool:
    """Whether this is how some tool writes "no value". Never asked of people's own text."""
    return text.lower() in _MISSING


def parse_text(value: object, what: str) -> str:
    if value is None or isinstance(value, str):
        return tidy(value)
    if isinstance(value, float):  # pandas turns blanks into NaN, and whole numbers into floats
        return "" if value != value else str(value).removesuffix(".0")
    if isinstance(value, int):
        return str(value)
    raise InputError(f"the {what} should be text, not {type(value).__name__}")


def parse_flag(value: object, what: str) -> int | None:
    """1 or 0, or None where nothing is said."""
    word = str(value).strip().lower()
    if is_missing(word):
        return None
    if word in _LABELS:
        return _LABELS[word]
    if (number := parse_number(word)) in (0, 1):
        return int(number)
    raise InputError(f"the {what} is {quote(value)}; it should be 1 or 0 (or true or false)")


def parse_number(value: object) -> float:
    """With a decimal point or comma. NaN for what is no number."""
    try:
        return float(str(value).replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return math.nan


def mark_last[T](rows: Iterable[T]) -> Iterator[tuple[T, bool]]:
    return ((cast(T, row), below is None) for row, below in pairwise(chain(rows, [None])))


def sums_up(nick: object, value: object, labels: Mapping[str, int]) -> bool:
    """Whether a last row is a spreadsheet's total of the positives or the users above it."""
    named = labels and TOTAL.fullmatch(str(nick).strip())
    return bool(named and parse_number(value) in (sum(labels.values()), len(labels)))


def quote(value: object) -> str:
    """A bad value for a message. A long one may be a writing in the wrong column."""
    text = str(value).strip()
    return repr(text) if len(text) <= 40 else f"a text of {len(text):,} characters"
