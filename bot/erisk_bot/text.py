"""Names and writings made fit to show. Each format then escapes its own special characters."""

import re

# Control codes, marks that reverse the direction of text, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("?", text)


def one_line(text: str) -> str:
    """With nothing in it that a terminal would obey."""
    return re.sub(r"\s", " ", printable(text))


def inert(name: str) -> str:
    """Spreadsheets run a cell that begins like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
