"""Which label a user gets when folders, rows and truth files may each have a say."""

from collections.abc import Sequence
from pathlib import Path

from erisk_bot.corpus.notes import Notes
from erisk_bot.corpus.part import Part
from erisk_bot.corpus.truth import parse_truth
from erisk_runs.core.writing import Writing
from erisk_runs.support.errors import InputError, some


def label(part: Part) -> None:
    """Adds the labels in the part's own truth files, which must agree with those it has."""
    for file in part.truths:
        labels = parse_truth(file)
        if disputed := _disputed(part, labels):
            raise InputError(
                f"{file.place} disagrees with a folder name or another truth file about "
                f"{some(disputed)}; correct one, or name the right truth file with --truth"
            )
        part.labels |= labels
        part.labelled_by |= dict.fromkeys(labels, file.place)
    part.notes.add("files with no writings", (n for n, held in part.histories.items() if not held))


def label_from(truth: Path, labels: dict[str, int], parts: Sequence[Part], notes: Notes) -> None:
    """Applies a truth file that was given apart, in place of those in the corpora.

    It may be that of other splits too, whose users must not count as missed.
    """
    present = {nick for part in parts for nick in (*part.histories, *part.labels)}
    notes.add(f"users of {truth} who are not in the corpus", sorted(labels.keys() - present))
    labels = {nick: label for nick, label in labels.items() if nick in present}
    people: dict[str, tuple[Writing, ...]] = {}
    for part in [part for part in parts if not (part.labels or part.truths)] or parts:
        for nick, history in part.histories.items():
            if nick in labels and people.setdefault(nick, history) != history:
                raise InputError(
                    f"{truth} labels {nick}, but more than one corpus has a user with that id; "
                    "put a truth file in each corpus"
                )
        notes.add(f"labels overruled by {truth}", _disputed(part, labels))
        part.truths = []
        part.labels |= labels


def _disputed(part: Part, labels: dict[str, int]) -> list[str]:
    return [nick for nick, label in labels.items() if part.labels.get(nick, label) != label]
