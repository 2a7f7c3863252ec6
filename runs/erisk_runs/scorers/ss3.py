"""SS3 (Burdisso et al.): words' confidence values, learnt by pyss3 and summed over a history."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from erisk_runs.errors import InputError
from erisk_runs.linear.choice import choose
from erisk_runs.linear.logistic import apply
from erisk_runs.linear.scorer import Learner
from erisk_runs.progress import track
from erisk_runs.stage import Batch, Floats, Ints, Output, Step
from erisk_runs.training import Training
from erisk_runs.writing import Writing

GRID = {"smoothness": (0.2, 0.35, 0.5), "significance": (0.5, 1, 2), "sanction": (1, 2)}
PATIENCES = (2, 10, 50)
CLASSES = ("control", "risk")
LEAST_USES = 3  # of a word, for it to be looked up
WORD = re.compile(r"\w+")


class Ss3(Learner):
    """Its score is in log-odds, and follows the risk's lead in confidence for each writing.

    That lead is the sum over the history, divided by the writings seen plus `patience`.
    """

    smoothness: float | None = Field(None, gt=0)  # pyss3's s
    significance: float | None = Field(None, gt=0)  # l
    sanction: float | None = Field(None, ge=0)  # p
    patience: float | None = Field(None, ge=0)
    _columns: dict[str, int]

    @property
    def stateful(self) -> bool:
        return True

    def step(self, batch: Batch) -> Step:
        sums = np.array([state or [0.0, 0.0] for state in batch.states])
        sums += np.c_[np.ones(len(sums)), self._counts(batch.writings) @ self._arrays["leads"]]
        lead = sums[:, 1:] / (sums[:, :1] + self.patience)
        return Step(apply(self._arrays["scale"], lead), sums.tolist())

    def fit(self, training: Training) -> Output:
        if find_spec("pyss3") is None:
            raise InputError("the scorer 'ss3' needs pyss3: pip install pyss3")
        texts = [" ".join(_words(writing)) for writing in training.writings]
        uses = Counter(word for text in texts for word in text.split())
        self._know([word for word, count in uses.items() if count >= LEAST_USES])
        counts, grid = self._counts(training.writings), self._grid(GRID)
        leads = np.empty((len(texts), len(grid)))
        for seen, held in track(list(training.splits()), "folds"):
            leads[held] = counts[held] @ np.transpose([*self._leads(texts, training, seen, grid)])
        sums = np.concatenate([history.cumsum(axis=0) for history in training.by_user(leads)])
        patiences = self._grid({"patience": PATIENCES})
        scores = np.hstack(
            [sums / (training.position[:, None] + 1 + p["patience"]) for p in patiences]
        )
        chosen = choose(self, [g | p for p, g in product(patiences, grid)], scores, training)
        for name, value in chosen.settings.items():
            setattr(self, name, value)
        [table] = self._leads(texts, training, np.arange(len(texts)), [chosen.settings])
        self._arrays = {"leads": table, "scale": chosen.scale}
        return chosen.log_odds

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "words.txt").write_bytes(" ".join(self._columns).encode())

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._know((folder / "words.txt").read_bytes().decode().split())

    def _know(self, words: Sequence[str]) -> None:
        self._columns = {word: column for column, word in enumerate(words)}

    def _counts(self, writings: Sequence[Writing]) -> Output:
        known = self._columns
        rows = [[known[word] for word in _words(w) if word in known] for w in writings]
        columns = np.array([column for row in rows for column in row], dtype=int)
        parts = np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])
        return csr_matrix(parts, (len(rows), len(known)))

    def _grid(self, choices: Mapping[str, Sequence[float]]) -> list[dict[str, float]]:
        """Every combination of values for the settings left open."""
        given = dict(self)
        values = (tried if given[n] is None else [given[n]] for n, tried in choices.items())
        return [dict(zip(choices, row, strict=True)) for row in product(*values)]

    def _leads(
        self, texts: list[str], training: Training, rows: Ints, grid: Sequence[Mapping[str, float]]
    ) -> Iterator[Floats]:
        """For each of the settings, every word's confidence in risk less that in control."""
        from pyss3 import SS3

        model, labels = SS3(), training.positive[training.owner[rows]]
        for label, name in enumerate(CLASSES):
            # The name is a word to learn too, since pyss3 drops a class without any.
            document = " ".join([name, *(texts[row] for row in rows[labels == label])])
            model.learn(document, name, prep=False, update=False)
        for settings in grid:
            model.set_hyperparameters(*(settings[name] for name in GRID))
            model.update_values()
            yield np.array([model.cv(w, "risk") - model.cv(w, "control") for w in self._columns])


def _words(writing: Writing) -> list[str]:
    return WORD.findall(writing.content.lower().replace("'", ""))
