"""Scoring a model, or a file of its answers, against labelled posts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import structlog

from erisk_bot import logs
from erisk_bot.conventions import POSTS_MODEL
from erisk_bot.formats.files import as_path, read_json
from erisk_bot.posts.answers import (
    check_panel,
    given_in,
    probabilities_in,
    read_predictions,
    snapped,
)
from erisk_bot.posts.model import load_model, sees_pictures
from erisk_bot.posts.reading import Columns
from erisk_bot.posts.votes import Labels, Voted, labels_of, read_voted, tally
from erisk_runs.classifiers.metrics import hard_scores, parents_in, soft_scores
from erisk_runs.support.arrays import Bools, Floats
from erisk_runs.support.errors import InputError, at, some

log = structlog.get_logger()


@logs.configured
def evaluate(
    truth: str | Path,
    model: str | Path = POSTS_MODEL,
    *,
    predictions: str | Path | None = None,
    split: str | None = None,
    snap: int | None = None,
    hierarchy: str | Path | None = None,
    **named: Any,
) -> dict[str, Any]:
    """Accuracy, macro-F1, ICM and ICM-soft of the model or, if given, of `predictions`.

    `named` are the columns, as for `train`; a model remembers those it was trained with.
    """
    path = as_path(truth, "truth")
    check_panel(snap)
    loaded = load_model(as_path(model, "model")) if predictions is None else None
    columns = (loaded.columns if loaded else Columns()).but(named)
    pictures = bool(loaded and sees_pictures(loaded.classifier))
    everything, task = read_voted(path, columns, pictures=pictures)
    with at(path):
        chosen, voted = _of_split(everything, split)
    if chosen == "train" and not split:
        log.warning(f"{path} has no test or dev posts, so its training posts are scored")
    rows = [post.row for post in voted]
    given: Bools | None
    found: Floats | None
    if loaded:
        votes = tally(voted, loaded.classifier.labels, task)
        found = loaded.classifier.predict([row.post for row in rows])
        given = loaded.rule.decide(found)
    else:
        answers = read_predictions(as_path(predictions, "predictions"), rows, columns)
        labels = Labels(task.labels if task else answers[0].shares or labels_of(everything, task))
        votes = tally(voted, labels.names, task)
        given, found = given_in(answers, labels), probabilities_in(answers, labels)
    if not task and (loaded.rule.several if loaded else _several(given)):
        votes = replace(votes, several=True)  # though these posts happen to have one label each
    if hierarchy:
        votes = replace(
            votes, parents=_parents(as_path(hierarchy, "hierarchy"), Labels(votes.labels))
        )
    scores = {"split": chosen, "posts": len(voted), "decided": int(votes.decided.sum())}
    if given is not None:
        scores |= hard_scores(votes, given)
    if found is not None:
        scores |= soft_scores(votes, snapped(found, votes.labels, votes.several, snap))
    return scores


def _several(given: Bools | None) -> bool:
    return given is not None and bool((given.sum(axis=1) != 1).any())


def _of_split(posts: Sequence[Voted], split: str | None) -> tuple[str, list[Voted]]:
    """Unless one is named: the first that there is of test, dev and train, or else all posts."""
    present = [name for name in ("test", "dev", "train") if any(p.split == name for p in posts)]
    split = split or next(iter(present), "all")
    if split not in [*present, "all"]:
        raise InputError(
            f"no labelled post is in the split '{split}'; try {some([*present, 'all'])}"
        )
    return split, [post for post in posts if split in {post.split, "all"}]


def _parents(path: Path, labels: Labels) -> dict[str, str]:
    def names_in(tree: object) -> list[str]:
        if isinstance(tree, Mapping):
            return [*tree, *(name for branch in tree.values() for name in names_in(branch))]
        if isinstance(tree, list) and all(isinstance(name, str) for name in tree):
            return tree
        raise InputError('a hierarchy looks like {"YES": ["a", "b"], "NO": []}')

    hierarchy = read_json(path)
    with at(path):
        names = names_in(hierarchy if isinstance(hierarchy, Mapping) else None)
        if len(set(names)) < len(names):
            raise InputError("a label stands in more than one place")
        if missing := [name for name in labels.names if name not in names]:
            raise InputError(f"the hierarchy lacks {some(map(repr, missing))}")
    return parents_in(hierarchy)
