"""Hiding the passwords and keys that a team may have put in its runs file."""

import re
from typing import Any

HIDDEN = "HIDDEN"

_WORD = r"(?:key|token|secret|password|passwd|pwd|auth|authorization|credentials?|cookie)"
_NAME = re.compile(rf"(?:^|[\W_]|api|access){_WORD}$|secret|password", re.IGNORECASE)
_INSIDE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)[^/\s]+(?=@)",  # a URL's user and password
        r"(://[^\s?]*\?)\S+",  # a URL's query
        r"(\bBearer )\S+",
        rf"({_WORD}=|--[\w-]*{_WORD} +)\S+",  # in a command line
        r"()\b(?:sk-|hf_)[\w-]{20,}",  # OpenAI's and Hugging Face's keys
    )
]


def redacted(value: Any, name: str = "") -> Any:
    """A copy of JSON data without its secrets, or its nulls, which TOML cannot hold."""
    if isinstance(value, dict):
        return {key: redacted(item, key) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        items = [item for item in value if item is not None]
        flags = [item if str(item).startswith("--") and "=" not in item else name for item in items]
        return [redacted(item, flag) for item, flag in zip(items, [name, *flags], strict=False)]
    if not isinstance(value, str):
        return value
    if _NAME.search(name):
        return HIDDEN
    for pattern in _INSIDE:
        value = pattern.sub(rf"\g<1>{HIDDEN}", value)
    return value
