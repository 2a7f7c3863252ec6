"""What the user says of their own files: the names of columns, and the words for labels."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy

from erisk_bot.corpus.corpus import set_label
from erisk_bot.formats.tables import no_column, plain_name
from erisk_bot.formats.values import is_flag, is_missing, parse_flag, quote
from erisk_runs.support.errors import InputError, at, some, suggest

COLUMNS = ("nick", "text", "label", "title", "date", "split")
_REDDIT_TEXT = ("body", "selftext")  # of comments and of submissions

type Words = str | Sequence[str]
type ColumnNames = Mapping[str, Words]
type Marks = dict[tuple[str, str], object]  # where each nick first stands with each label


class WordLabelsError(InputError):
    """There are labels, but nothing says which mean "at risk"."""


class Hints:
    def __init__(self, columns: ColumnNames | None = None, positive: Words = ()) -> None:
        if not isinstance(columns := columns or {}, Mapping):
            raise InputError("columns should map our names to a table's, like {'nick': 'author'}")
        if unknown := [str(name) for name in columns if name not in COLUMNS]:
            raise InputError(
                f"a corpus has no column '{unknown[0]}'; {suggest(unknown[0], COLUMNS)}"
            )
        self._named = {
            ours: _words(theirs, f"the column for {ours}") for ours, theirs in columns.items()
        }
        self.columns = dict(self._named)
        if any(plain_name(name) in _REDDIT_TEXT for name in self._named.get("text", ())):
            self.columns["text"] = [*self._named["text"], *_REDDIT_TEXT]
        self.positive = {_folded(word) for word in _words(positive, "positive")}
        self.seen_columns: set[str] = set()
        self._seen_labels: set[str] = set()

    def without_columns(self) -> Hints:
        bare = copy(self)
        bare.columns = {}
        return bare

    def labels(self, marks: Marks) -> dict[str, int]:
        """One file's labels. Beside a positive word, every other word is a control's."""
        words = {word: _folded(word) for _, word in marks}
        self._seen_labels.update(words.values())
        given = [word for word in words if not is_missing(word)]
        odd = [word for word in given if not is_flag(word)]
        if odd and not self.positive:
            word, place = next((word, place) for (_, word), place in marks.items() if word in odd)
            raise WordLabelsError(
                f"{place}: the label is {quote(word)}, not 1 or 0. The labels are "
                f"{some(map(quote, given), 10)}; name each that means 'at risk' with --positive"
            )
        by_word = any(
            word in words.values() or is_flag(word) or word.isdecimal() for word in self.positive
        )
        labels: dict[str, int] = {}
        for (nick, word), place in marks.items():
            with at(place):
                if (by_word or word in odd) and (word in given or words[word] == "none"):
                    set_label(labels, nick, int(words[word] in self.positive))
                else:
                    set_label(labels, nick, parse_flag(word, "label"))
        return labels

    def check_used(self, place: object, columns: Iterable[str] = COLUMNS) -> None:
        """A misspelt hint would silently blank a column, or make controls of everybody."""
        seen = set(map(plain_name, self.seen_columns))
        named = [name for ours in columns for name in self._named.get(ours, ())]
        if seen and (lacking := [n for n in named if plain_name(n) not in seen]):
            raise no_column(place, lacking, sorted(self.seen_columns))
        if unused := sorted(self.positive - self._seen_labels):
            found = some(map(quote, sorted(filter(None, self._seen_labels))), 10) or "none"
            raise InputError(f"{place}: no label is {quote(unused[0])} (found: {found})")


def _words(given: object, what: str) -> list[str]:
    words = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(word, str | int) for word in words):
        raise InputError(f"{what} should be a word or a list of words, not {type(given).__name__}")
    return list(map(str, words))


def _folded(label: str) -> str:
    return " ".join(label.casefold().split()).removesuffix(".0")
