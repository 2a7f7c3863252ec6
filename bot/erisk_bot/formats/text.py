"""Names, metrics and writings made fit to show. Each format adds its own escapes."""

import re

# Control codes, marks that reverse the direction of text, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)

# The metrics' headings, in the organisers' order.
DECISIONS = {
    "precision": "P",
    "recall": "R",
    "f1": "F1",
    "erde5": "ERDE5",
    "erde50": "ERDE50",
    "latency": "latency",
    "speed": "speed",
    "latency_f1": "latency-F1",
}
RANKINGS = {"p10": "P@10", "ndcg10": "NDCG@10", "ndcg100": "NDCG@100"}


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
