"""Training a classifier on a file of posts."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import structlog

from erisk_bot import logs
from erisk_bot.conventions import POSTS_MODEL
from erisk_bot.formats.files import as_path
from erisk_bot.formats.values import is_missing, quote
from erisk_bot.posts import exist
from erisk_bot.posts.model import DESCRIPTION, PostsModel, described, sees_pictures
from erisk_bot.posts.reading import Columns, read_posts
from erisk_bot.posts.votes import Voted, labels_of, read_voted, tally
from erisk_runs.classifiers import Targets, hold_out
from erisk_runs.classifiers.metrics import hard_scores
from erisk_runs.classifiers.rule import Rule
from erisk_runs.support.errors import InputError, at

ENGLISH = {"model": "FacebookAI/roberta-base", "frozen_layers": 6, "learning_rate": 5e-5}
MULTILINGUAL = {"model": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"}
POSTS_TO_SEE = 20_000  # a small file takes more epochs, up to the most
MOST_EPOCHS = 20
RARE = 2  # votes

_LANGUAGE = re.compile(
    r"((post|text|tweet).)?(lang|language|locale|idioma)(.?(code|id))?", re.IGNORECASE
)

log = structlog.get_logger()


@logs.configured
def train(
    posts: str | Path,
    model: str | Path = POSTS_MODEL,
    *,
    classifier: str | Path | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] = {},
    dev: str | Path | None = None,
    hard: bool = False,
    seed: int = 0,
    overwrite: bool = False,
    **named: Any,
) -> dict[str, Any]:
    """Write the folder `model`, and return the scores on held-out posts. Test posts go unused.

    `named` are the columns: `text`, `image`, `label`, `id`, and the labels to `ignore`.
    """
    path, folder = as_path(posts, "posts"), as_path(model, "model").resolve()
    columns = Columns().but(named)
    _check_room(folder, overwrite)
    learner = None if classifier is None else described(classifier, settings)
    pictures = sees_pictures(learner) if learner else bool(named.get("image")) or _memes(path)
    voted, task = _gather(path, dev, columns, pictures)
    learner = learner or described(_usual(voted, pictures, "model" in settings), settings)
    with at(path):
        labels = labels_of((post for post in voted if post.split != "dev"), task)
        if len(labels) < 2:
            raise InputError("the training posts need at least two labels between them")
    votes = tally(voted, labels, task)
    for column in np.flatnonzero(votes.counts.sum(axis=0) <= RARE):
        place = voted[votes.counts[:, column].argmax()].row.place
        log.warning("is this rare label a slip?", label=quote(labels[column]), place=place)
    if hard:
        voted = [post for post, kept in zip(voted, votes.decided, strict=True) if kept]
        votes = votes.take(votes.decided)
    targets = Targets(labels, votes.hard * 1.0 if hard else votes.shares, votes.several)
    held = np.array([post.split == "dev" for post in voted], bool)
    held = held if held.any() else hold_out(targets, seed)
    log.info("training", posts=int((~held).sum()), labels=len(labels), classifier=learner.kind)
    learner.fit([post.row.post for post in voted], targets, held, seed)

    probabilities = learner.predict([voted[n].row.post for n in np.flatnonzero(held)])
    rule = Rule.plain(votes)
    if learner.kind != "zero-shot":
        rule = rule.tuned(votes.take(held), probabilities)
    columns = columns.but({"label": task and task.key})
    PostsModel(learner, columns, rule).save(folder)
    facts = {"model": str(model), "classifier": learner.kind, "several_labels": votes.several}
    facts |= {"posts": int((~held).sum()), "votes": int(votes.voters[~held].sum())}
    scores = hard_scores(votes.take(held), rule.decide(probabilities))
    return facts | {"held_out": int(held.sum())} | scores


def _check_room(folder: Path, overwrite: bool) -> None:
    """Before training, which may take hours."""
    if (folder / DESCRIPTION).is_file():
        if not overwrite:
            raise InputError(f"{folder} holds a model; choose another --model, or --overwrite it")
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is no posts model; choose another --model")
    folder.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(folder.parent, os.W_OK):
        raise InputError(f"cannot write into {folder.parent}; choose another --model")


def _memes(path: Path) -> bool:
    return exist.is_json(path) and exist.IMAGE in next(read_posts(path, Columns())).cells


def _usual(voted: Sequence[Voted], pictures: bool, own_model: bool) -> dict[str, Any]:
    if pictures:
        return {"kind": "clip-product"}
    cells = (cell for post in voted for cell in post.row.cells.items())
    named = {str(value).strip() for column, value in cells if _LANGUAGE.fullmatch(column.strip())}
    languages = {name[:2].lower() for name in named if not is_missing(name)}
    epochs = min(max(2, math.ceil(POSTS_TO_SEE / len(voted))), MOST_EPOCHS)
    encoder = ENGLISH if languages <= {"en"} else MULTILINGUAL
    return {"kind": "fine-tuned", "epochs": epochs, **({} if own_model else encoder)}


def _gather(
    path: Path, dev: str | Path | None, columns: Columns, pictures: bool
) -> tuple[list[Voted], exist.Task | None]:
    voted, task = read_voted(path, columns, pictures=pictures)
    if all(post.split in {"dev", "test"} for post in voted):
        raise InputError(f"{path} has no post to train on: its 'split' is dev or test throughout")
    if not pictures and not any(post.row.post.text for post in voted):
        raise InputError(f"{path}: every post is blank; say with --text where the words are")
    if dev:
        held, _ = read_voted(as_path(dev, "dev"), columns, pictures=pictures)
        voted += [replace(post, split="dev") for post in held if post.split != "test"]
    return [post for post in voted if post.split != "test"], task
