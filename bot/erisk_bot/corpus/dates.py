"""Dates, however they are spelt, in UTC. A date without a zone is taken to be in UTC."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from erisk_bot.corpus.values import is_missing, quote
from erisk_runs.errors import InputError

_NUMBER = re.compile(r"\d+(\.\d*)?(e\+?\d+)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?\d\d")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_date(value: object, day_first: bool | None = None) -> datetime | None:
    """None for a blank; an InputError for what is no date, or could be either of two."""
    if value is None:
        return None
    text = str(value).strip()
    try:
        date = _iso(text)
        if date is None:
            if is_missing(text):
                return None
            date = _counted(float(text)) if _NUMBER.fullmatch(text) else _spelt(text, day_first)
        return date.astimezone(UTC)
    except (ValueError, ArithmeticError):
        raise InputError(
            f"cannot read {quote(text)} as a date; write it like 2024-02-01 18:30:00"
        ) from None


def day_comes_first(values: Iterable[object]) -> bool | None:
    """How a file means 01/02/2024, if its other dates show that and agree."""
    orders = set()
    for value in values:
        if isinstance(value, str) and value[4:5] != "-" and (found := _DAY_AND_MONTH.search(value)):
            first, second = int(found[1]), int(found[3])
            if max(first, second) > 12:
                orders.add(first > 12)
    return orders.pop() if len(orders) == 1 else None


def _iso(text: str) -> datetime | None:
    if len(text) == 19 and text[16] == ":" and text[13] == ":":
        text += "Z"  # eRisk's own form, for which this is much faster than replace()
    elif text[4:5] != "-" and len(text) != 8:
        return None  # fromisoformat would take some Unix times for dates
    try:
        date = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)


def _counted(number: float) -> datetime:
    """Days as spreadsheets count them, or Unix time in seconds or any thousandth of them."""
    if 30_000 < number < 70_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 < number / per_second < 5e9:
            return _UNIX_EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _spelt(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser

    found = _DAY_AND_MONTH.search(text)
    if found and day_first is None:
        first, second = int(found[1]), int(found[3])
        if first != second and max(first, second) <= 12:
            raise InputError(
                f"the date {quote(text)} could have the day or the month first, and the dates "
                "around it do not settle which; write them like 2024-02-01"
            )
    text = re.sub(r"(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+2 as two hours behind
    date, again = (
        parser.parse(text, default=default, dayfirst=bool(found and day_first), tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if date != again:  # the year, month or day came from the default
        raise ValueError(text)
    return date


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:  # CST is in America, China and Cuba
        raise ValueError(name)
    return offset or 0
