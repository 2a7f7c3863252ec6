"""A scorer in another process, and so in any environment or language."""

import json
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, field_validator

from erisk_runs.cache import CachedScorer
from erisk_runs.digests import digest_of
from erisk_runs.errors import InputError
from erisk_runs.own.child import Child
from erisk_runs.own.imports import module_files, python_sources
from erisk_runs.own.sample import WRITING
from erisk_runs.own.values import freeze, numbers, thaw
from erisk_runs.own.waiting import resolved
from erisk_runs.stage import Batch, Step
from erisk_runs.validation import ExistingPath
from erisk_runs.writing import Writing

_FIELDS = "nick", "number", "date", "title", "text", "content"
_SCRIPTS = ".py", ".r", ".js", ".mjs", ".ts", ".jl", ".rb", ".pl", ".lua", ".sh", ".jar"


class Subprocess(CachedScorer):
    """Writes `{"id", "writings"}` as a line to a command, and reads back `{"id", "scores"}`.

    The command runs in `folder`, without a shell, so its own paths are relative to that.
    """

    command: list[str] = Field(min_length=1)
    folder: ExistingPath = Field(Path(), validate_default=True)
    states: bool = False  # both lines also hold "states", an object for each writing
    threads: bool = False  # each writing also holds its "thread"
    timeout: float = Field(1800.0, gt=0)  # seconds for a batch, starting up included
    neutral: ClassVar = (*CachedScorer.neutral, "timeout")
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
            self._step_of(answer, 1)
            tolerance = answer.get("tolerance", super().tolerance)
            self._tolerance = float(numbers([tolerance], 1, "tolerances")[0])
        except InputError as error:
            self.close()
            raise InputError(f"{' '.join(self.command)}: {error}") from None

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

    def version(self) -> str:
        return self._digest

    def score(self, batch: Batch) -> Step:
        if not self._child.running and digest_of(self.sources()) != self._digest:
            raise InputError("the command's files have changed since it was first started")
        return self._step_of(self._ask(batch), len(batch.writings))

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

    def _step_of(self, answer: dict[str, Any], count: int) -> Step:
        scores = numbers(answer["scores"], count, "scores")
        return Step(scores, freeze(answer.get("states") or [], count) if self.states else ())


def _is_path(program: str) -> bool:
    return Path(program).name != program
