"""A stage in another process, and so in any environment or language."""

import asyncio
import json
import os
import re
import shutil
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Self

import orjson
import psutil
from pydantic import Field, field_validator

from erisk_runs.core.cached import CachedStage
from erisk_runs.core.output import Output
from erisk_runs.core.sample import WRITING
from erisk_runs.core.stage import Batch
from erisk_runs.core.writing import Writing
from erisk_runs.own.imports import module_files, python_sources
from erisk_runs.own.values import TypedByUse, freeze, numbers, thaw
from erisk_runs.own.waiting import resolved
from erisk_runs.support.errors import InputError, Unavailable
from erisk_runs.support.files import digest_of
from erisk_runs.support.settings import ExistingPath

_FIELDS = "nick", "number", "date", "title", "text", "content"
_SCRIPTS = ".py", ".r", ".js", ".mjs", ".ts", ".jl", ".rb", ".pl", ".lua", ".sh", ".jar"
SECRETS = {"ERISK_TOKEN", "ERISK_NOTIFY_URL"}
LONGEST_LINE = 2**30
GRACE_SECONDS = 2


class Subprocess(TypedByUse):
    """Writes `{"id", "writings"}` as a line to a command, and reads back `{"id", "scores"}`.

    It may answer with `"vectors"` instead. The command runs in `folder`, without a shell, so its
    own paths are relative to that.
    """

    command: list[str] = Field(min_length=1)
    folder: ExistingPath = Field(Path(), validate_default=True)
    states: bool = False  # both lines also hold "states", an object for each writing
    threads: bool = False  # each writing also holds its "thread"
    timeout: float = Field(1800.0, gt=0)  # seconds for a batch, starting up included
    neutral: ClassVar = (*CachedStage.neutral, "timeout")
    _child: Child
    _digest: str  # of the sources, when the command first started
    _tolerance: float

    @field_validator("command", mode="before")
    @classmethod
    def _no_shell(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError(f"no shell reads it, so write a list: {json.dumps(command.split())}")
        return command

    def model_post_init(self, _context: Any) -> None:
        """Have one writing scored, so that a command that cannot work is named at once."""
        program = self.command[0]
        if not (found := shutil.which(self.folder / program if _is_path(program) else program)):
            where = f"in {self.folder}" if _is_path(program) else "on the PATH"
            raise InputError(f"there is no program '{program}' {where}")
        for script in self.command[1:]:
            if script.endswith(".py") and not (self.folder / script).is_file():
                raise InputError(f"there is no file {self.folder / script}")
        self._child = Child([str(Path(found).absolute()), *self.command[1:]], self.folder)
        self._digest = digest_of(self.sources())
        try:
            answer = self._ask(Batch([WRITING], states=[None]))
            self._output(answer, 1)
            tolerance = answer.get("tolerance", super().tolerance)
            self._tolerance = float(numbers([tolerance], 1, "tolerances")[0])
        except InputError as error:
            self.close()
            raise type(error)(f"{' '.join(self.command)}: {error}") from None

    @property
    def stateful(self) -> bool:
        return self.states

    @property
    def tolerance(self) -> float:
        return self._tolerance

    def sources(self) -> list[Path]:
        """The program if it is the team's own, the scripts that it is given, and their imports."""
        program, *arguments = self.command
        own = [program] if _is_path(program) and not Path(program).name.startswith("python") else []
        modules = [name for flag, name in pairwise(arguments) if flag == "-m"]
        named = [word for word in arguments if len(word) < 256 and (self.folder / word).is_file()]
        first = own or ([] if modules else named[:1])  # a later file may be its output, or a log
        scripts = [*first, *(word for word in named if word.lower().endswith(_SCRIPTS))]
        found = [
            source
            for script in map(self.folder.joinpath, scripts)
            for source in python_sources(script, script.parent)
        ]
        for module in modules:
            for file in module_files(f"{module}.__main__", self.folder):
                found += python_sources(file, self.folder)
        return [*dict.fromkeys(found), *super().sources()]

    @property
    def loaded_sources(self) -> str:
        return self._digest

    def version(self) -> str:
        return f"{self._digest}{self._wanted}"

    def unfitted_copy(self) -> Self:
        twin = super().unfitted_copy()
        twin.require(self._wanted)
        return twin

    def compute(self, batch: Batch) -> Output:
        if not self._child.running and digest_of(self.sources()) != self._digest:
            raise InputError("the command's files have changed since it was first started")
        return self._output(self._ask(batch), len(batch.writings))

    def close(self) -> None:
        resolved(self._child.stop())

    def _ask(self, batch: Batch) -> dict[str, Any]:
        request = {"writings": [self._plain(writing) for writing in batch.writings]}
        if self.states:
            request["states"] = thaw(batch.states)
        answer: dict[str, Any] = resolved(self._child.ask(request, self.timeout))
        return answer

    def _plain(self, writing: Writing) -> dict[str, Any]:
        fields = (*_FIELDS, "thread") if self.threads else _FIELDS
        return {name: getattr(writing, name) for name in fields}

    def _output(self, answer: dict[str, Any], count: int) -> Output:
        states = freeze(answer.get("states") or [], count) if self.states else ()
        return self.output_of(answer.get("scores", answer.get("vectors")), count, states)


def _is_path(program: str) -> bool:
    return Path(program).name != program


class Child:
    """It starts when first asked, and again after any failure."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self.command, self.folder = command, folder
        self._process: Process | None = None
        self._requests = 0

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def ask(self, request: dict[str, Any], seconds: float) -> dict[str, Any]:
        process = self._process if self._process and self.running else await self._start()
        self._requests += 1
        try:
            async with asyncio.timeout(seconds):
                return await _exchange(process, {"id": self._requests, **request})
        except TimeoutError:
            await self.stop(grace=0)
            raise Unavailable(
                f"the command gave no answer in {seconds:g} s; it must print a line of JSON "
                'with the request\'s "id", and flush it'
            ) from None
        except EOFError, ConnectionError:
            await self.stop()
            raise Unavailable(f"the command ended with status {process.returncode}") from None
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
        with suppress(ValueError, AttributeError):
            answer: dict[str, Any] = json.loads(line)
            if answer.get("id") == request["id"] and answer.keys() & {"scores", "vectors"}:
                return answer
        if re.search(rf'"id": ?{request["id"]}\b', line) and re.search('"(scores|vectors)":', line):
            raise InputError(  # or we would wait for it until the timeout
                "the command's answer shares its line with other output; end that with a newline"
            )
        print(line.rstrip(), file=sys.stderr)
    raise EOFError
