"""Hiding the passwords, keys and tokens that a team may have put in its runs file."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from pydantic_settings import DotEnvSettingsSource

from erisk_bot import logs
from erisk_bot.journal.masking import token_digest
from erisk_bot.settings import Settings

HIDDEN = "HIDDEN"

_WORD = (
    r"(?:(?:key|token|pwd|cookie|webhook)s?|(?<![a-z])(?:o?auth|pass|pw|creds?|jwt|bearer)"
    r"|(?:secret|passw|passphrase|credential|authori[sz]ation)[a-z]*)\d*"
)
_SECRET_NAME = re.compile(rf"{_WORD}(?![a-z])", re.IGNORECASE)
_POINTER_NAME = re.compile(r".+[\W_](env|file|path)", re.IGNORECASE)  # says where a secret is
_INSIDE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://)[^/\s]+(?=@)",  # a URL's user and password
        r"(://[^\s?]*\?)\S+",  # a URL's query
        r"(://\S*?\b(?:web)?hooks?\b[^\s/]*/)\S+",  # the path of Slack's and Discord's
        r"(\b(?:Bearer|Authorization: \w+) )\S+",
        r"((?:^| )(?:-u|--user) +)\S+:\S+",  # curl's
        # In a command line, a header or JSON.
        rf"""({_WORD}["']?\s*[=:]\s*|--[\w-]*{_WORD} +)(?:\[.*?]|".*?"|'.*?'|\S+)""",
        r"()\b(?:sk-|hf_)[\w-]{20,}",  # OpenAI's and Hugging Face's keys
    )
]


class Redactor:
    """Knows secrets by their names and looks, and the team's token wherever it stands."""

    def __init__(self, entries: Iterable[Mapping[str, Any]] = ()) -> None:
        """`entries` are a journal's, with the salted digest of each token that it has used."""
        entries = list(entries)
        digests = {(s["salt"], s["token"]) for entry in entries if (s := entry["server"])}
        texts = {text for entry in entries for text in _texts(entry["description"])}
        tokens = _set_tokens() | {
            piece
            for piece in {piece for text in texts for piece in _pieces(text)}
            if any(token_digest(piece, salt) == digest for salt, digest in digests)
        }
        self._tokens = tokens | {spelt for token in tokens for spelt in logs.spellings(token)}

    def text(self, text: str) -> str:
        if text.strip() in self._tokens:
            return HIDDEN
        for token in self._tokens:
            text = text.replace(token, HIDDEN) if len(token) >= logs.SHORTEST_SECRET else text
        text = logs.redact(text)
        for pattern in _INSIDE:
            text = pattern.sub(rf"\g<1>{HIDDEN}", text)
        return text

    def runs_file(self, description: Mapping[str, Any]) -> dict[str, Any]:
        """A copy without its secrets, or its nulls, which TOML cannot hold."""
        stages = description.get("stage", {})

        def copied(value: Any, name: str = "") -> Any:
            if _is_secret(name, value) and not (isinstance(value, str) and value in stages):
                return HIDDEN
            if isinstance(value, Mapping):
                items = ((key, item) for key, item in value.items() if item is not None)
                return {self.text(k): copied(v, "" if value is stages else k) for k, v in items}
            if isinstance(value, list):
                if not name and len(value) == 2 and _is_secret(str(value[0]), value[1]):
                    return [self.text(str(value[0])), HIDDEN]  # a header, in a list of pairs
                return [copied(item, flag) for flag, item in _flagged(value)]
            return value if (text := self.text(str(value))) == str(value) else text

        return dict(copied(description))


def _is_secret(name: str, value: object) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    is_count = isinstance(value, int | float) and "tokens" in name.lower()
    if is_count or isinstance(value, bool) or _POINTER_NAME.fullmatch(name):
        return False
    return bool(_SECRET_NAME.search(name))


def _flagged(items: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each item with the option that it follows, should the list be a command line."""
    flag = ""
    for item in (item for item in items if item is not None):
        is_option = isinstance(item, str) and (item.startswith("--") or item == "-u")
        is_login = flag in {"-u", "--user"} and ":" in str(item)
        yield "" if is_option else "password" if is_login else flag, item
        flag = ("" if "=" in item else item) if is_option else flag


def _set_tokens() -> set[str]:
    """Both the environment's and that of `.env`, though only one of them is in use."""
    settings: list[tuple[str, str | None]] = list(os.environ.items())
    with suppress(OSError, UnicodeError):
        settings += DotEnvSettingsSource(Settings).env_vars.items()
    values = (value for name, value in settings if name.upper() == "ERISK_TOKEN" and value)
    return {value.strip() for value in values} - {""}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    else:
        yield str(value)


def _pieces(text: str) -> set[str]:
    """What could be a token: the whole, or a part of a command line or an address."""
    words = re.split(r"""[\s"',;&?]+""", text)
    words += [word.partition("=")[2] for word in words]
    words += [step for word in words for step in re.split("[/:@]", word)]
    long = [word for word in words if len(word) >= logs.SHORTEST_SECRET]
    return {text.strip(), *long, *map(unquote, long)}
