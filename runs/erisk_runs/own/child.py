"""A child process that answers each line of JSON with another."""

import asyncio
import json
import os
import re
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import orjson
import psutil

from erisk_runs.errors import InputError

SECRETS = {"ERISK_TOKEN", "ERISK_NOTIFY_URL"}
LONGEST_LINE = 2**30
GRACE_SECONDS = 2


class Child:
    """It starts when first asked, and again after any failure."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command, self.folder = command, folder
        self._process: Process | None = None
        self._ids = count(1)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        process = self._process if self._process and self.running else await self._start()
        try:
            async with asyncio.timeout(seconds):
                return await _exchange(process, {"id": next(self._ids), **request})
        except TimeoutError:
            await self.stop(grace=0)
            raise InputError(
                f"the command gave no answer in {seconds:g} s; it must print a line of JSON "
                'with the request\'s "id", and flush it'
            ) from None
        except EOFError, ConnectionError:
            await self.stop()
            raise InputError(f"the command ended with status {process.returncode}") from None
        except BaseException:
            await self.stop(grace=0)
            raise

    async def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Close its input, and kill it and its own children if that does not end it."""
        process, self._process = self._process, None
        if process is None or process.stdin is None:
            return
        process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), grace)
        if process.returncode is None:
            with suppress(psutil.Error):
                top = psutil.Process(process.pid)
                for member in [*top.children(recursive=True), top]:
                    with suppress(psutil.Error):
                        member.kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), GRACE_SECONDS)

    async def _start(self) -> Process:
        inherited = {name: v for name, v in os.environ.items() if name.upper() not in SECRETS}
        try:
            self._process = await asyncio.create_subprocess_exec(
                *self.command,
                cwd=self.folder,
                env=inherited | {"PYTHONUNBUFFERED": "1"},
                stdin=PIPE,
                stdout=PIPE,
                limit=LONGEST_LINE,
                start_new_session=True,  # Ctrl-C lets a round finish, so it must not reach here
            )
        except OSError as error:
            raise InputError(f"cannot start {self.command[0]}: {error.strerror}") from None
        return self._process


async def _exchange(process: Process, request: dict[str, Any]) -> dict[str, Any]:
    assert process.stdin and process.stdout
    # In ASCII, which reads the same whatever the child's locale.
    process.stdin.write(json.dumps(orjson.loads(orjson.dumps(request))).encode() + b"\n")
    while line := (await process.stdout.readline()).decode(errors="replace"):
        if answer := _answer_in(line, request["id"]):
            return answer
        print(line.rstrip(), file=sys.stderr)
    raise EOFError


def _answer_in(line: str, request: int) -> dict[str, Any] | None:
    """The answer, even where a stray print shares its line."""
    for brace in re.finditer(r'\{\s*"', line):
        with suppress(ValueError):
            found: dict[str, Any] = json.JSONDecoder().raw_decode(line, brace.start())[0]
            if found.get("id") == request and "scores" in found:
                return found
    return None
