"""Values and lists of them, whether a spreadsheet, pandas or a JSON writer spelt them."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from erisk_runs.core.writing import tidy
from erisk_runs.support.errors import InputError

DEEPEST_LIST = 10

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"}
_LABELS = {
    **dict.fromkeys(["1", "true", "yes", "pos", "positive"], 1),
    **dict.fromkeys(["0", "false", "no", "neg", "negative"], 0),
}
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_MARKED = rf"np\.str_\((?:{_STRING})\)|[ub]?(?:{_STRING})"  # as some versions spell a string
_VALUE = r"(?:-?\d[\d.e+-]*+|nan|None|True|False)"
# Brackets, strings, values that NumPy set apart by spaces alone, and bare words.
_TOKEN = re.compile(rf"[\[\]]|{_MARKED}|{_VALUE}(?=\s+(?:{_VALUE}|'))|[^\s,][^\[\],]*", re.DOTALL)
_OPENS_LIST = re.compile(
    rf"""\s*[\[(](?:\[\d[\d.]*+,|[\s\[\]({{,]|nan|None|null)*+(?:{_MARKED})\s*(?:[,:'"]|[\])]+\s*(?:[,\[]|$))""",
    re.DOTALL,
)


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


def is_flag(word: str) -> bool:
    return word.lower() in _LABELS or parse_number(word) in (0, 1)


def parse_number(value: object) -> float:
    """With a decimal point or comma. NaN for what is no number."""
    try:
        return float(str(value).replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return math.nan


def is_total(cells: Sequence[str]) -> bool:
    """Whether a last row is a spreadsheet's sums, and no data."""
    first, *rest = [cell.strip() for cell in cells if cell.strip()] or [""]
    return bool(_TOTAL.fullmatch(first)) and not any(math.isnan(parse_number(c)) for c in rest)


def opens_list(cell: object) -> bool:
    """Whether a cell starts as a list of strings does, unlike `[8]` or `[deleted]`."""
    return bool(_OPENS_LIST.match(cell)) if isinstance(cell, str) else isinstance(cell, list)


def holds_lists(cells: Iterable[object]) -> bool:
    """Whether most of a column's cells are lists of strings."""
    found = [opens_list(cell) for cell in cells if cell and cell != "[]"]
    return 2 * sum(found) > len(found)


def parse_list(cell: object, *, bare_words: bool = False) -> list[Any] | None:
    """A list, nested or not, as JSON, pandas or NumPy put it in a cell. None for anything else."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else None
    if cell.startswith("(") and cell.endswith(")") and opens_list(cell):  # a tuple
        cell = f"[{cell[1:-1]}]"
    top: list[Any] = []
    unclosed = [top]
    for token in _TOKEN.findall(cell):
        if token == "[":
            if len(unclosed) > DEEPEST_LIST:
                raise _too_deep()
            unclosed[-1].append(inner := list[Any]())
            unclosed.append(inner)
        elif len(unclosed) == 1:
            return None
        elif token == "]":
            unclosed.pop()
        elif token.startswith(("'", '"', "np.str_(", "u'", 'u"', "b'", 'b"')):
            if (text := _unquoted(token.removeprefix("np.str_(").removesuffix(")"))) is None:
                return None
            unclosed[-1].append(text)
        elif token.strip() in {"nan", "NaN", "None", "null"}:
            unclosed[-1].append(None)
        elif bare_words:
            unclosed[-1].append(token.strip())
        else:
            return None
    return top[0] if len(top) == len(unclosed) == 1 else None


def flattened(value: object, depth: int = 0) -> list[object]:
    if not isinstance(value, list):
        return [value]
    if depth == DEEPEST_LIST:
        raise _too_deep()
    return [leaf for item in value for leaf in flattened(item, depth + 1)]


def _unquoted(literal: str) -> str | None:
    if len(bare := literal.lstrip("ub")) < 2 or bare[0] != bare[-1]:
        return None
    if "\\" not in bare:
        return bare[1:-1]
    with suppress(ValueError):  # JSON first, as it spells an emoji in two halves
        return str(json.loads(literal, strict=False))
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
        text: str | bytes = ast.literal_eval(literal)
        return text if isinstance(text, str) else text.decode()
    return None


def _too_deep() -> InputError:
    return InputError(f"lists are nested past the limit of {DEEPEST_LIST} levels")


def quote(value: object) -> str:
    """A bad value for a message. A long one may be a writing in the wrong column."""
    text = str(value).strip()
    return repr(text) if len(text) <= 40 else f"a text of {len(text):,} characters"
