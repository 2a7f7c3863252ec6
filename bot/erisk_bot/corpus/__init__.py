"""Users' histories and labels, read from the files that organisers and teams really have."""

from erisk_bot.corpus.corpus import Corpus, summarise
from erisk_bot.corpus.exporting import export
from erisk_bot.corpus.reading import read_corpus, read_truth
from erisk_bot.corpus.truth import absence_warning, read_nicks

__all__ = [
    "Corpus",
    "absence_warning",
    "export",
    "read_corpus",
    "read_nicks",
    "read_truth",
    "summarise",
]
