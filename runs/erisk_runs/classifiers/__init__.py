"""Classifiers map single posts to a matrix of probabilities."""

from erisk_runs.classifiers.base import Classifier, Post, Targets, hold_out
from erisk_runs.classifiers.kinds import build_classifier, load_classifier

__all__ = ["Classifier", "Post", "Targets", "build_classifier", "hold_out", "load_classifier"]
