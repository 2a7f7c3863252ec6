"""Probabilities kept on disk as they are computed, so that labelling can carry on."""

import os
from collections.abc import Iterable
from itertools import batched, islice
from pathlib import Path

import numpy as np
import structlog

from erisk_runs.classifiers import Classifier, Post
from erisk_runs.support.arrays import Floats
from erisk_runs.support.progress import track

CHUNK = 512  # posts; a resumed run makes the same batches, and so the same numbers

log = structlog.get_logger()


def predict_into(
    path: Path, job: str, classifier: Classifier, posts: Iterable[Post], count: int
) -> Floats:
    """The file holds `job`, which names the posts and the model, then a row of floats a post."""
    header, width = job.encode(), len(classifier.labels)
    with path.open("a+b") as file:
        file.seek(0)
        if file.read(len(header)) != header:
            file.truncate(0)
            file.write(header)
        done = (file.seek(0, os.SEEK_END) - len(header)) // (8 * width * CHUNK) * CHUNK
        file.truncate(len(header) + 8 * width * done)
        if done:
            log.info("carrying on", labelled=done, posts=count)
        waiting = track(islice(posts, done, None), "labelling", count - done)
        for chunk in batched(waiting, CHUNK, strict=False):
            file.write(classifier.predict(chunk).astype("<f8").tobytes())
            file.flush()
            os.fsync(file.fileno())
    return np.fromfile(path, "<f8", offset=len(header)).reshape(-1, width)
