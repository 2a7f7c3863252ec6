"""NLP-UNED's training writings: relabelled, and encoded by a network fine-tuned on them."""

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import structlog
from pydantic import Field
from safetensors.numpy import load_file, save_file

from erisk_runs.core.folds import Training
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Encoder
from erisk_runs.methods.uned.bank import Bank, Pool, Projection, Recipe, Relabelling, rules
from erisk_runs.methods.uned.vote import PoolFold, Validation, Voting
from erisk_runs.support.arrays import Bools, Floats, Ints, is_dense
from erisk_runs.support.errors import InputError
from erisk_runs.support.progress import track
from erisk_runs.support.threads import one_blas_thread

EXCERPT = 100  # characters
FEWEST_POSITIVES = 5  # that a rule must leave in every fold to be worth trying

log = structlog.get_logger()


class HeldOut(NamedTuple):
    """A fold's bank, and the rows of the users whom it never saw."""

    bank: Bank
    rows: Ints


class Exemplars(Voting):
    """It gives a writing's short unit vector, comparable with those of `bank`."""

    gives = Gives.VECTORS

    encoder: Encoder
    titled: bool = True  # keep only the writings that open a thread
    relabel: bool = True
    triplets: bool = True
    dimensions: int = Field(12, ge=2)  # 32 score the same within noise, and slow Annoy
    margin: float = Field(0.1, gt=0, le=2)
    steps: int = Field(200, ge=1, le=100_000)
    _bank: Bank
    _captions: list[str]
    _held_out: list[HeldOut]

    @property
    def bank(self) -> Bank:
        return self._bank

    @property
    def captions(self) -> list[str]:
        """For each writing in the bank: its author, its label and how it begins."""
        return self._captions

    @property
    def held_out(self) -> list[HeldOut]:
        """The banks behind the output of `fit`, which are not saved."""
        return self._held_out

    def step(self, batch: Batch) -> Output:
        with one_blas_thread():
            return Output(vectors=self._bank.network.encode(batch.inputs[0].features))

    def fit(self, training: Training) -> Output:
        vectors = self._vectors(training)
        positive = training.positive[training.owner]
        wanted = np.array([bool(w.title) or not self.titled for w in training.writings])
        usable = vectors.any(axis=1) & wanted
        candidates = rules(self.k, self.j)

        def pool(rows: Ints, place: str) -> Pool:
            self._require_both_classes(positive[rows], place)
            return Pool(rows, vectors, positive, max(rule.k for rule in candidates))

        kept = np.flatnonzero(usable)
        whole = pool(kept, "the corpus")
        folds = [
            PoolFold(pool(seen[usable[seen]], "a fold"), held) for _, seen, held in training.folds()
        ]
        validation = Validation(training, vectors, folds)
        recipe = Recipe(
            None, self.triplets, self.dimensions, self.margin, self.steps, training.seed
        )
        if self.relabel:
            recipes = [recipe._replace(rule=rule) for rule in _viable(candidates, whole, folds)]
            recipe = self._choose(recipes, whole, validation, training)
        self._ablate(recipe, validation, training)

        self._bank = whole.bank(recipe)
        self._captions = _captions(training, kept, self._bank.positive)
        self._held_out = [HeldOut(fold.pool.bank(recipe), fold.held) for fold in folds]
        banks = iter(bank for bank, _ in self._held_out)
        return training.held_out(
            lambda f: Output(vectors=next(banks).network.encode(vectors[f.held]))
        )

    @property
    def learns_a_space(self) -> bool:
        return True

    def vectors_for(self, training: Training, fold: int | None) -> Floats:
        banks = {training.fold[training.owner[rows[0]]]: bank for bank, rows in self._held_out}
        return (self._bank if fold is None else banks[fold]).network.encode(self._vectors(training))

    def save(self, folder: Path) -> None:
        network, vectors, positive = self._bank
        arrays = {**network._asdict(), "vectors": vectors, "positive": positive}
        save_file(arrays, folder / "bank.safetensors")
        (folder / "captions.json").write_bytes(orjson.dumps(self._captions))

    def load(self, folder: Path) -> None:
        arrays = load_file(folder / "bank.safetensors")
        network = Projection(*(arrays[layer] for layer in Projection._fields))
        self._bank = Bank(network, arrays["vectors"], arrays["positive"])
        self._captions = orjson.loads((folder / "captions.json").read_bytes())

    def _vectors(self, training: Training) -> Floats:
        self.encoder.require_one_space()
        vectors = training.outputs[self.encoder].features
        if not is_dense(vectors):
            raise InputError(
                "'exemplars' needs an encoder that gives dense vectors, such as 'dan' or "
                f"'transformer', and '{self.encoder.kind}' does not"
            )
        return np.asarray(vectors, np.float32)

    def _require_both_classes(self, positive: Bools, place: str) -> None:
        if positive.any() and not positive.all():
            return
        users = "control" if positive.any() else "positive"
        if self.titled:
            raise InputError(
                f"in {place}, no {users} user has a writing with a title; "
                "set titled = false on the 'exemplars' stages to train on all writings"
            )
        raise InputError(f"in {place}, the writings of {users} users are all blank")

    def _choose(
        self, recipes: list[Recipe], whole: Pool, validation: Validation, training: Training
    ) -> Recipe:
        trials = [validation.trial(recipe) for recipe in track(recipes, "relabelling")]
        best = validation.best(recipes)
        assert best.rule
        self.k, self.j = best.rule
        rows = [
            {
                "relabel": f"{recipe.rule.j} of {recipe.rule.k}",
                "positives": int(whole.labels(recipe.rule).sum()),
                **trial.row,
                "chosen": recipe == best,
            }
            for recipe, trial in zip(recipes, trials, strict=True)
            if recipe.rule
        ]
        title = f"relabelling {whole.positive.sum():,} positives of {len(whole.positive):,}"
        training.note(self, f"{title}, on {validation.scope}", rows)
        return best

    def _ablate(self, recipe: Recipe, validation: Validation, training: Training) -> None:
        variants = product(dict.fromkeys([recipe.rule, None]), (True, False))
        rows = [
            {"relabelling": bool(rule), "triplets": triplets}
            | validation.trial(recipe._replace(rule=rule, triplets=triplets)).row
            for rule, triplets in track(list(variants), "ablating")
        ]
        training.note(self, f"with and without each step, on {validation.scope}", rows)


def _viable(candidates: list[Relabelling], whole: Pool, folds: list[PoolFold]) -> list[Relabelling]:
    """The rules worth trying, harshest first, and one of each that leave as many positives."""
    pools = [whole, *(fold.pool for fold in folds)]
    left = {rule: tuple(int(pool.labels(rule).sum()) for pool in pools) for rule in candidates}
    *usual, mildest = candidates
    if viable := {left[rule]: rule for rule in usual if min(left[rule]) >= FEWEST_POSITIVES}:
        return [viable[counts] for counts in sorted(viable)]
    if not left[mildest][0]:
        raise InputError(
            f"relabelling with k = {mildest.k} and j = {mildest.j} turns every one of the "
            f"{whole.positive.sum():,} positive writings negative; on the 'exemplars' stage, "
            "raise j, leave k and j out to have them tuned, or set relabel = false"
        )
    if not min(left[mildest]):
        log.warning("relabelling leaves a fold without positives, which spoils validation")
    return [mildest]


def _captions(training: Training, rows: Ints, positive: Bools) -> list[str]:
    captions = []
    for row, still_positive in zip(rows, positive, strict=True):
        writing, at_risk = training.writings[row], training.positive[training.owner[row]]
        label = "positive" if still_positive else "relabelled negative" if at_risk else "negative"
        captions.append(f"{writing.nick} ({label}): {' '.join(writing.content[:EXCERPT].split())}")
    return captions
