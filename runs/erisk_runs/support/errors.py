"""Errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Something the user gave is wrong. The message names the place, the cause and the remedy."""


class Unavailable(InputError):
    """A service that a stage needs does not answer just now, which may pass by itself."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Name the place in any InputError."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise error from None


def suggest(word: str, known: Iterable[str]) -> str:
    """What to tell someone who typed `word` where one of `known` belongs."""
    choices = sorted(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from: {', '.join(choices)}"


def some(names: Iterable[str], most: int = 5) -> str:
    """A list of names short enough for a message."""
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more
