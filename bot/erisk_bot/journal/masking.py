"""Keeping the token out of a journal when a team's own settings hold it."""

import hashlib
from typing import Any

from erisk_bot.logs import spellings

MARKS = ["${ERISK_TOKEN}", "${ERISK_TOKEN:url}", "${ERISK_TOKEN:path}", "${ERISK_TOKEN:form}"]


def masked(value: Any, token: str) -> Any:
    """A copy of JSON data with a mark for each spelling of the token."""
    return _replaced(value, list(zip(spellings(token), MARKS, strict=False)))


def unmasked(value: Any, token: str) -> Any:
    return _replaced(value, list(zip(MARKS, spellings(token), strict=False)))


def _replaced(value: Any, pairs: list[tuple[str, str]]) -> Any:
    if isinstance(value, dict):
        return {_replaced(key, pairs): _replaced(item, pairs) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replaced(item, pairs) for item in value]
    for old, new in pairs:
        if isinstance(value, str | int) and old in str(value):
            value = str(value).replace(old, new)
    return value


def token_digest(token: str, salt: str) -> str:
    """By which a journal knows its token."""
    return hashlib.pbkdf2_hmac(
        "sha256", token.encode(errors="replace"), salt.encode(), 10_000
    ).hex()
