"""Dates, however they are spelt, in UTC. A date without a zone is taken to be in UTC."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import cache

from erisk_bot.formats.values import is_missing, quote
from erisk_runs.support.errors import InputError

DateParser = Callable[[object], datetime | None]

_NUMBER = re.compile(r"\d+(\.\d*)?(e\+?\d+)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?\d\d")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_date(
    value: object, day_first: Callable[[], bool | None] | None = None
) -> datetime | None:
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
    except ValueError, ArithmeticError:
        raise InputError(
            f"cannot read {quote(text)} as a date; write it like 2024-02-01 18:30:00"
        ) from None


def date_parser(values: Iterable[object]) -> DateParser:
    """`parse_date` for one file, whose dates are gone through only if one is like 01/02/2024."""

    @cache
    def day_first() -> bool | None:
        found = (_DAY_AND_MONTH.search(str(value)) for value in values)
        pairs = {(int(match[1]), int(match[3])) for match in found if match}
        orders = {first > 12 for first, second in pairs if max(first, second) > 12}
        return orders.pop() if len(orders) == 1 else None

    return lambda value: parse_date(value, day_first)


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


def _spelt(text: str, settle: Callable[[], bool | None] | None) -> datetime:
    from dateutil import parser

    found = _DAY_AND_MONTH.search(text)
    day_first = settle() if found and settle else None
    if found and day_first is None:
        first, second = int(found[1]), int(found[3])
        if first != second and max(first, second) <= 12:
            raise InputError(
                f"the date {quote(text)} could have the day or the month first, and the dates "
                "around it do not settle which; write them like 2024-02-01"
            )
    text = re.sub(r"(UTC|GMT)(?=[+-])", "", text)  # dateutil reads UTC+2 as two hours behind
    date, again = (
        parser.parse(text, default=default, dayfirst=bool(day_first), tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if date != again:  # the year, month or day came from the default
        raise ValueError(text)
    return date


def _zone(name: str | None, offset: int | None) -> int:
    if name and offset is None:  # CST is in America, China and Cuba
        raise ValueError(name)
    return offset or 0
