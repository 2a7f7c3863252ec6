"""What stages may know of each user's past: their states, writings and earlier outputs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from erisk_runs.core.output import Output, State
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.core.writing import Writing
from erisk_runs.support.arrays import Matrix, is_dense

type States = dict[str, dict[str, State]]  # by nick, then by stage


class Kept(NamedTuple):
    """A round's output of a stage that another one recalls."""

    stage: str
    nicks: Sequence[str]
    output: Output


class Memory:
    """It keeps only what its stages ask for. Making a batch changes nothing."""

    def __init__(self, keys: Mapping[Stage, str], stepped: Iterable[Stage]) -> None:
        """`keys` name the `stepped` stages and their inputs."""
        self._keys = keys
        self._needs = {s: (s.stateful, s.reads_histories, s.recalled) for s in stepped}
        self.states: States = {}
        self.recalled = list({s: None for *_, sources in self._needs.values() for s in sources})
        self.keeps_histories = any(histories for _, histories, _ in self._needs.values())
        self._histories: dict[str, list[Writing]] = defaultdict(list)
        self._trails: dict[tuple[str, str], _Trail] = defaultdict(_Trail)

    def batch(self, stage: Stage, writings: Sequence[Writing], inputs: Sequence[Output]) -> Batch:
        stateful, reads_histories, recalled = self._needs[stage]
        key, known = self._keys[stage], self.states
        states: list[State] = [None] * len(writings)
        if stateful:
            states = [known[w.nick].get(key) if w.nick in known else None for w in writings]
        histories = [[*self._histories[w.nick], w] for w in writings] if reads_histories else ()
        pasts = []
        for source in recalled:
            values = inputs[stage.inputs.index(source)].values
            trails = (self._trails[self._keys[source], w.nick] for w in writings)
            pasts.append([trail.followed_by(values[n : n + 1]) for n, trail in enumerate(trails)])
        return Batch(writings, inputs, states, histories, pasts)

    def add(self, writings: Iterable[Writing], states: States, outputs: Iterable[Kept]) -> None:
        self.states.update(states)
        if self.keeps_histories:
            for writing in writings:
                self._histories[writing.nick].append(writing)
        for key, nicks, output in outputs:
            for n, nick in enumerate(nicks):
                self._trails[key, nick].append(output.values[n : n + 1])


class _Trail:
    """One user's outputs of one stage. They are shown without a copy, however many they are."""

    def __init__(self) -> None:
        self._buffers: dict[str, Any] = {}
        self._rows = self._entries = 0  # the second counts the numbers of a sparse matrix

    def followed_by(self, row: Matrix) -> Matrix:
        if is_dense(row):
            return self._put("rows", self._rows, row)
        entries = (
            self._put(part, self._entries, getattr(row, part)) for part in ("data", "indices")
        )
        ends = self._put("indptr", self._rows, self._entries + row.indptr)
        matrix = type(row)((self._rows + 1, row.shape[1]), dtype=row.dtype)
        matrix.data, matrix.indices = entries  # its constructor would copy a small view
        matrix.indptr = ends
        return matrix

    def append(self, row: Matrix) -> None:
        self.followed_by(row)
        self._rows += 1
        self._entries += 0 if is_dense(row) else row.nnz

    def _put(self, name: str, start: int, items: Any) -> Any:
        """The buffer up to the end of `items`, once they are written at `start`."""
        end, buffer = start + len(items), self._buffers.get(name, items[:0])
        if end > len(buffer) or not np.can_cast(items.dtype, buffer.dtype):
            room = np.empty((2 * end - start, *items.shape[1:]), items.dtype)
            buffer = self._buffers[name] = np.concatenate([buffer[:start], room])
        buffer[start:end] = items
        view = buffer[:end]
        view.flags.writeable = False
        return view
