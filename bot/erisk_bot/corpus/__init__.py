"""Users' histories and labels, read from the files that organisers and teams really have."""

from erisk_bot.corpus.corpus import Corpus
from erisk_bot.corpus.exporting import export
from erisk_bot.corpus.reading import read_corpus, read_truth
from erisk_bot.corpus.summary import summarise
from erisk_bot.corpus.truth import read_nicks
from erisk_bot.formats.tables import read_rows

__all__ = [
    "Corpus",
    "export",
    "read_corpus",
    "read_nicks",
    "read_rows",
    "read_truth",
    "summarise",
]
