"""Classifiers map posts to a matrix of probabilities. Each public module here is one kind."""

from erisk_runs.classifiers._base import (
    KINDS,
    AnyClassifier,
    Classifier,
    build_classifier,
    load_classifier,
)
from erisk_runs.networks.examples import Examples, Post, Targets, hold_out

__all__ = [
    "KINDS",
    "AnyClassifier",
    "Classifier",
    "Examples",
    "Post",
    "Targets",
    "build_classifier",
    "hold_out",
    "load_classifier",
]
