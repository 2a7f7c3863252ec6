"""Two peers to compare with: a linear SVM on the whole history, and SS3 (Burdisso et al.)."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import Field, PrivateAttr
from scipy.sparse import csr_matrix, vstack

from erisk_runs.core.folds import Fold, Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Stage, TextStage
from erisk_runs.core.writing import Writing
from erisk_runs.methods.linear import (
    Linear,
    apply,
    as_histories,
    cross_fit,
    fit_scale,
    log_loss,
    rarity,
    tfidf,
)
from erisk_runs.methods.tokens import Tokens
from erisk_runs.support.arrays import Bools, Floats, Ints, Matrix
from erisk_runs.support.errors import InputError
from erisk_runs.support.progress import track
from erisk_runs.support.settings import optional

PREFIXES = (1, 3, 10, 30, 100)  # it learns from histories cut at these lengths, and from whole ones
COSTS = (0.01, 0.03, 0.1, 0.3, 1, 3)
GRID = {"smoothness": (0.2, 0.35, 0.5), "significance": (0.5, 1, 2), "sanction": (1, 2)}
PATIENCES = (2, 10, 50)
CLASSES = ("control", "risk")
LEAST_USES = 3  # of a word, for it to be looked up
WORD = re.compile(r"\w+")


class Chosen(NamedTuple):
    settings: Mapping[str, float]
    scale: Floats  # the logistic model from a score to log-odds
    log_odds: Output  # held out, for every row


def choose(
    stage: Stage, grid: Sequence[Mapping[str, float]], scores: Floats, training: Training
) -> Chosen:
    """The settings whose held-out scores, a column for each, foretell the labels best."""
    labels, weights = as_histories(training, training.rows)
    columns = np.hsplit(scores, len(grid))
    scaled = (apply(fit_scale(column, training, training.rows), column) for column in columns)
    losses = [log_loss(log_odds, labels, weights / weights.sum()) for log_odds in scaled]
    best, *others = np.argsort(losses, kind="stable").tolist()
    table = [{**grid[n], "log loss": losses[n]} for n in (best, *others[:4])]
    training.note(stage, "the best settings on held-out users, of which the first is taken", table)
    learn = partial(fit_scale, columns[best], training)
    return Chosen(grid[best], *cross_fit(learn, columns[best], training))


class _Total(NamedTuple):
    """The token counts of a history, as one row of a CSR matrix."""

    length: int
    last: Writing
    tokens: Ints
    counts: Floats


class HistorySvm(Linear):
    """Its score is in log-odds. `cost` is the SVM's C. Any `context` is counted in too."""

    tokens: Tokens
    context: Tokens | None = optional(None)
    cost: float | None = Field(None, gt=0)
    # Too big for a state, and only a short cut: the histories give the same totals again.
    _totals: dict[str, _Total] = PrivateAttr(default_factory=dict)

    @property
    def reads_histories(self) -> bool:
        return True

    def step(self, batch: Batch) -> Output:
        _, _, tokens, counts = zip(*map(self._before_last, batch.histories), strict=True)
        parts = np.concatenate(counts), np.concatenate(tokens), np.cumsum([0, *map(len, tokens)])
        latest = _summed(batch.inputs)
        totals = csr_matrix(parts, latest.shape) + latest
        for row, history in enumerate(batch.histories):
            span = slice(*totals.indptr[row : row + 2])
            self._totals[history[-1].nick] = _Total(
                len(history), history[-1], totals.indices[span].copy(), totals.data[span].copy()
            )
        margins = apply(self._arrays["model"], tfidf(totals, self._arrays["rarity"]))
        return Output(apply(self._arrays["scale"], margins[:, None]))

    def fit(self, training: Training) -> Output:
        counts = _summed([training.outputs[tokens] for tokens in self.inputs])
        prefixes, owners = _prefixes(counts, training)
        weights = rarity(prefixes)
        examples, labels = tfidf(prefixes, weights), training.positive[owners]
        costs = [self.cost] if self.cost else COSTS
        models = {}
        for fold in track(np.unique(training.fold), "folds"):
            seen = training.fold[owners] != fold
            models[fold] = np.column_stack([_svm(examples[seen], labels[seen], c) for c in costs])
        margins = np.empty((counts.shape[0], len(costs)))
        for users, rows, totals in _totals(counts, training):
            features = tfidf(totals, weights)
            for fold, model in models.items():
                held = training.fold[users] == fold
                margins[rows[held]] = apply(model, features[held])
        chosen = choose(self, [{"cost": cost} for cost in costs], margins, training)
        self.cost = chosen.settings["cost"]
        model = _svm(examples, labels, self.cost)
        self._arrays = {"rarity": weights, "model": model, "scale": chosen.scale}
        return chosen.log_odds

    def _before_last(self, history: Sequence[Writing]) -> _Total:
        known = self._totals.get(history[-1].nick)
        if known and known.length == len(history) - 1 and known.last is history[-2]:
            return known
        counts = _summed([t.step(Batch(t.history_as_read(history[:-1]))) for t in self.inputs])
        total = csr_matrix(counts.sum(axis=0))
        return _Total(len(history) - 1, history[-1], total.indices, total.data)


def _summed(counts: Sequence[Output]) -> Matrix:
    first, *others = (given.vectors for given in counts)
    if any(other.shape != first.shape for other in others):
        raise InputError("'tokens' and 'context' need the same 'model'")
    return sum(others, first)


def _svm(examples: Matrix, labels: Bools, cost: float) -> Floats:
    from sklearn.svm import LinearSVC

    svm = LinearSVC(C=cost, class_weight="balanced", random_state=0).fit(examples, labels)
    return np.append(svm.coef_, svm.intercept_).astype(np.float32)


def _totals(counts: Matrix, training: Training) -> Iterator[tuple[Ints, Ints, Matrix]]:
    """For each round, the users who write, their rows, and the counts of their histories."""
    before: Ints = np.arange(len(training.lengths))
    totals = csr_matrix((len(before), counts.shape[1]), dtype=counts.dtype)
    for users, rows in track(training.rounds, "histories"):
        totals, before = totals[np.searchsorted(before, users)] + counts[rows], users
        yield users, rows, totals


def _prefixes(counts: Matrix, training: Training) -> tuple[Matrix, Ints]:
    """The counts of the histories to learn from, and whose they are."""
    parts, owners = [], []
    for length, (users, _, totals) in enumerate(_totals(counts, training), 1):
        taken = (training.lengths[users] == length) | (length in PREFIXES)
        parts.append(totals[taken])
        owners.append(users[taken])
    return vstack(parts, format="csr"), np.concatenate(owners)


class Ss3(Linear, TextStage):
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

    def step(self, batch: Batch) -> Output:
        sums = np.array([state or [0.0, 0.0] for state in batch.states])
        sums += np.c_[np.ones(len(sums)), self._counts(batch.writings) @ self._arrays["leads"]]
        lead = sums[:, 1:] / (sums[:, :1] + self.patience)
        return Output(apply(self._arrays["scale"], lead), states=sums.tolist())

    def fit(self, training: Training) -> Output:
        texts = [" ".join(_words(writing)) for writing in training.writings]
        uses = Counter(word for text in texts for word in text.split())
        self._know([word for word, count in uses.items() if count >= LEAST_USES])
        counts, grid = self._counts(training.writings), self._grid(GRID)

        def attempt(fold: Fold) -> Output:
            tables = np.transpose([*self._leads(texts, training, fold.seen, grid)])
            return Output(vectors=counts[fold.held] @ tables)

        leads = training.held_out(attempt).vectors
        sums = np.concatenate([history.cumsum(axis=0) for history in training.by_user(leads)])
        patiences = self._grid({"patience": PATIENCES})
        scores = np.hstack(
            [sums / (training.position[:, None] + 1 + p["patience"]) for p in patiences]
        )
        chosen = choose(self, [g | p for p, g in product(patiences, grid)], scores, training)
        for name, value in chosen.settings.items():
            setattr(self, name, value)
        [table] = self._leads(texts, training, training.rows, [chosen.settings])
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

    def _counts(self, writings: Sequence[Writing]) -> Matrix:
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
