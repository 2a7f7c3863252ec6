"""Logs go to standard error: readable on a terminal, JSON elsewhere, and never with the token."""

import logging
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any
from urllib.parse import quote, quote_plus

import structlog
from tqdm import tqdm

from erisk_runs.support.errors import some

SHORTEST_SECRET = 6  # hiding a rehearsal's token "a" would only garble the log

_secrets: set[str] = set()


def spellings(secret: str) -> list[str]:
    """As it is, and as URLs have it."""
    quoted = [quote(secret, safe=""), quote(secret, "+="), quote_plus(secret)]
    return [secret, *quoted] if len(secret) >= SHORTEST_SECRET else []


def hide(secret: str) -> None:
    """Keep a secret out of our logs, and out of those that httpx writes."""
    _secrets.update(spellings(secret))
    for name in ("httpx", "httpcore.http11", "httpcore.proxy"):
        logging.getLogger(name).addFilter(_redact_record)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "[hidden]")
    return text


def configure() -> None:
    """Set logging up, unless the program that calls us has."""
    if structlog.is_configured():
        return
    readable = sys.stderr.isatty() or "ipykernel" in sys.modules
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if readable else "iso", utc=not readable),
            _redact_event,
            structlog.dev.ConsoleRenderer(colors=False, sort_keys=False)
            if readable
            else structlog.processors.JSONRenderer(),
        ],
        logger_factory=lambda *_: _AboveProgressBars(),
    )


def configured[**P, T](command: Callable[P, T]) -> Callable[P, T]:
    """For each of the functions that a program starts us by."""

    @wraps(command)
    def logging_command(*arguments: P.args, **options: P.kwargs) -> T:
        configure()
        return command(*arguments, **options)

    return logging_command


def skipped(number: int, skips: Iterable[tuple[str, str, str]]) -> None:
    """Log a round's skips of nick, stage and cause, with one line for each cause."""
    users = defaultdict(list)
    for nick, stage, cause in skips:
        users[stage, cause].append(nick)
    for (stage, cause), nicks in users.items():
        structlog.get_logger().warning(
            "writing skipped", round=number, users=some(nicks), stage=stage, cause=cause
        )


class _AboveProgressBars:
    def info(self, line: str) -> None:
        with suppress(OSError, ValueError):  # a closed terminal must not end a campaign
            tqdm.write(line, file=sys.stderr)

    debug = warning = error = info


def _redact_event(_logger: Any, _level: str, event: Any) -> Any:
    return {key: redact(value) if isinstance(value, str) else value for key, value in event.items()}


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True
