"""Labelling single posts. These are the commands `erisk-bot posts ...`, for Python."""

from erisk_bot.posts.evaluation import evaluate
from erisk_bot.posts.labelling import label
from erisk_bot.posts.training import train

__all__ = ["evaluate", "label", "train"]
