from datetime import UTC, datetime

import pytest

from erisk_bot.formats.dates import parse_date
from erisk_runs.support.errors import InputError


@pytest.mark.parametrize(
    "value",
    [
        " 2023-02-21 10:15:00 ",
        "2023-02-21 10:15:00 UTC",
        "2023-02-21T10:15:00.000+0000",
        "2023-02-21T11:15:00.000+01:00",
        "2023-02-21 12:15 UTC+2",
        "2023/02/21 10:15",
        "21.02.2023 10:15",
        "2/21/23 10:15 AM",
        "Tue, 21 Feb 2023 10:15:00 GMT",
        1676974500,
        "1676974500.0",
        1676974500000,
        44978.4270833333,
        datetime(2023, 2, 21, 10, 15),
    ],
)
def test_one_moment_in_many_spellings(value):
    date = parse_date(value)
    assert date == datetime(2023, 2, 21, 10, 15, tzinfo=UTC)
    assert date.tzinfo is UTC


@pytest.mark.parametrize("value", [None, "", "  ", "NaT", float("nan")])
def test_blanks(value):
    assert parse_date(value) is None


@pytest.mark.parametrize(
    "value",
    ["01/02/2024", "soon", "March 3", "10:15", 3, 2024, "2023-02-30", "2023-02-21 10:15 CST", [1]],
)
def test_nothing_is_guessed(value):
    with pytest.raises(InputError):
        parse_date(value)
