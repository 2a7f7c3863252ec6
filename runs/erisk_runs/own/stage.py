"""A team's function or class as a scorer or an encoder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from erisk_runs.core.cached import CachedStage
from erisk_runs.core.folds import Fold, Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.core.stepping import play
from erisk_runs.own.code import Call, Code
from erisk_runs.own.instance import Instance
from erisk_runs.own.values import TypedByUse, freeze, plain, thaw
from erisk_runs.support.arrays import Ints, Matrix, is_dense
from erisk_runs.support.errors import InputError
from erisk_runs.support.files import digest_of, files_in
from erisk_runs.support.settings import validated

OFFERED = ("states", "histories")
SAMPLE_ROUNDS, SAMPLE_ROWS, SAMPLE_COLUMNS = 10, 500, 2000  # on which two fits are compared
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
        for source in stage.inputs:
            source.require_one_space()
        stage._begin(code, list(stage._arguments))
        if "histories" in stage._call.wants and text:
            raise InputError(
                f"`histories` are the user's own writings, so '{text[0]}' cannot go with them"
            )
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
        if len(held_out.scores) or getattr(self._instance, "same_columns", False):
            self._fit(training, training.rows)
            return held_out
        *_, last = training.folds()
        sample = last.seen[training.position[last.seen] < SAMPLE_ROUNDS][:SAMPLE_ROWS]
        before = play(self, training, sample).vectors
        self._fit(training, training.rows)
        if not _agree(before, play(self, training, sample).vectors):
            raise InputError(
                f"{self.kind}: its columns mean other things after each fit, so nothing can learn "
                "from them. If the class needs no labels, give it reads_labels = False; if its "
                "columns are fixed after all, same_columns = True"
            )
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


def _agree(these: Matrix, those: Matrix) -> bool:
    """Whether nearly all columns that vary rise and fall together in two matrices."""
    if these.shape != those.shape:
        return False
    used = np.flatnonzero(np.asarray((abs(these) + abs(those)).sum(axis=0)))[:SAMPLE_COLUMNS]
    a, b = (m[:, used] if is_dense(m) else m[:, used].toarray() for m in (these, those))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    spreads = np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0)
    varying = np.maximum(*spreads) > 1e-4
    apart = (a * b).sum(axis=0) <= spreads[0] * spreads[1] / 2
    return bool((apart & varying).sum() <= varying.sum() // 20)
