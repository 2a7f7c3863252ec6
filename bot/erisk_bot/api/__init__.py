"""The commands, for Python. Each takes what its command takes, and returns what that prints."""

from erisk_bot.api.comparing import compare
from erisk_bot.api.playing import replay, run, status
from erisk_bot.api.results import evaluate, explain, export, report
from erisk_bot.api.training import train, tune

__all__ = [
    "compare",
    "evaluate",
    "explain",
    "export",
    "replay",
    "report",
    "run",
    "status",
    "train",
    "tune",
]
