"""A team's function or class as a scorer or an encoder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from erisk_runs.core.cached import CachedStage
from erisk_runs.core.folds import Fold, Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.core.stepping import play
from erisk_runs.own.code import Call, Code
from erisk_runs.own.instance import Instance
from erisk_runs.own.values import TypedByUse, freeze, plain, thaw
from erisk_runs.support.arrays import Ints
from erisk_runs.support.errors import InputError
from erisk_runs.support.files import digest_of, files_in
from erisk_runs.support.settings import validated

OFFERED = ("states", "histories")
WIRING = ("inputs", "past")  # tables from an argument's name to a stage


class OwnStage(Instance, TypedByUse):
    """Calls `score(writings)`. A class may also have `fit(users)`, `save` and `load`."""

    wiring: dict[str, dict[str, Stage]]
    _learned: str | None = None  # a digest of what was loaded

    @classmethod
    def wired(cls, reference: Any, table: dict[str, Any], folder: Path) -> list[str]:
        """The keys of its table whose values map arguments to stages."""
        keys = [key for key in WIRING if key in table]
        keys = [key for key in keys if not Code.find(reference, folder).takes(key, table[key])]
        for key in (key for key in keys if not isinstance(table[key], dict)):
            raise InputError(f"""'{key}' is a table, as in {key} = {{ vectors = "STAGE" }}""")
        return keys

    @classmethod
    def build(cls, reference: Any, table: dict[str, Any], folder: Path, wired: list[str]) -> Self:
        table = dict(table)
        ours: dict[str, Any] = {
            name: table.pop(name) for name in ("batch", "cache", "files") if name in table
        }
        ours |= {"wiring": {key: table.pop(key) for key in wired}, "options": {}}
        code = Code.find(reference, folder, validated(cls, ours, folder).declared)
        text = [
            key for key in ("reads", "last") if key in table and not code.takes(key, table[key])
        ]
        stage = validated(cls, ours | {key: table.pop(key) for key in text}, folder)
        stage.options = plain(table)
        taken = [*OFFERED, *table, *(name for wired in stage.wiring.values() for name in wired)]
        if twice := [name for name in stage._arguments if taken.count(name) > 1]:
            raise InputError(
                f"the argument '{twice[0]}' has two meanings; give the input another name"
            )
        stage._begin(code, list(stage._arguments))
        return stage

    def compute(self, batch: Batch) -> Output:
        states, count = thaw(batch.states) if self.stateful else [], len(batch.writings)
        given = {"states": states, "histories": list(map(list, batch.histories))}
        for name, output in zip(self.wiring.get("inputs", ()), batch.inputs, strict=False):
            given[name] = output.values.copy()  # other stages read it too
        given |= dict(zip(self.wiring.get("past", ()), map(list, batch.pasts), strict=True))
        returned = self._call(list(batch.writings), **given)
        return self.output_of(returned, count, freeze(states, count) if self.stateful else ())

    @property
    def inputs(self) -> list[Stage]:
        return list(self._arguments.values())

    @property
    def recalled(self) -> list[Stage]:
        return list(self.wiring.get("past", {}).values())

    @property
    def stateful(self) -> bool:
        return "states" in self._call.wants

    @property
    def reads_histories(self) -> bool:
        return "histories" in self._call.wants or super().reads_histories

    @property
    def tolerance(self) -> float:
        return float(getattr(self._instance, "tolerance", super().tolerance))

    @property
    def needs_training(self) -> bool:
        return self._has_fit

    def fit(self, training: Training) -> Output | None:
        def attempt(fold: Fold) -> Output:
            self._fit(training, fold.seen)
            self._try_storing(training, fold)
            return play(self, training, fold.held)

        if not self._reads_labels:
            self._fit(training, training.rows)
            return None
        held_out = training.held_out(attempt)
        self._fit(training, training.rows)
        return held_out

    def unfitted_copy(self) -> Self:
        twin = self.model_copy()
        twin._use(self._code.create(self.options))
        return twin

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._learned = digest_of(files_in(folder)) if self._has_fit else None

    def settings(self, locate: Callable[[Path], str]) -> dict[str, Any]:
        ours = {n: getattr(self, n) for n in CachedStage.model_fields if n in self.model_fields_set}
        return {"kind": self._code.reference(locate), **ours, **self.wiring, **self.options}

    def version(self) -> str | None:
        """None while the output rests on something unseen: a fresh fit, or live Python objects."""
        if not (self._code.named and self._code.digest) or (
            self.needs_training and not self._learned
        ):
            return None
        return f"{self._code.digest}{self._learned}{self._wanted}"

    @property
    def _arguments(self) -> dict[str, Stage]:
        return self.wiring.get("inputs", {}) | self.wiring.get("past", {})

    @property
    def _reads_labels(self) -> bool:
        return bool(getattr(self._instance, "reads_labels", True))

    def _fit(self, training: Training, rows: Ints) -> None:
        authors = training.authors(rows)
        users = [training.users[author] for author in authors]
        if not self._reads_labels:
            users = [replace(user, label=None) for user in users]
        offered = {}
        for name, source in self._arguments.items():
            by_user = training.by_user(training.outputs[source].values)
            offered[name] = [by_user[author].copy() for author in authors]
        self._fit_new(users, offered)

    def _use(self, instance: Any) -> None:
        self._instance, self._learned, self._width = instance, None, None
        self._call = Call.of(
            self._code, instance, "score", "writings", OFFERED, self.options, self._arguments
        )
        self.forget_version()
