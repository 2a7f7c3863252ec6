"""What every format is read into, before labels are settled and corpora are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from erisk_bot.corpus.notes import Notes
from erisk_bot.formats.files import File
from erisk_runs.errors import InputError
from erisk_runs.writing import Thread, Writing


class Draft(NamedTuple):
    """A writing that has no place in a history yet."""

    date: datetime | None
    title: str
    text: str
    thread: Thread | None = None


@dataclass
class Part:
    """Users among whom a nick means one person."""

    name: Path
    histories: dict[str, tuple[Writing, ...]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    truths: list[File] = field(default_factory=list)
    folders: dict[str, Path] = field(default_factory=dict)  # of each user's split, in a download
    labelled_by: dict[str, Path] = field(default_factory=dict)  # each user's truth file
    notes: Notes = field(default_factory=Notes)

    def splits(self) -> list[Path]:
        """One path, unless folder names or differing truth files show a mix of splits."""
        folders = sorted(set(self.folders.values()))
        if len(folders) < 2 and len({file.read() for file in self.truths}) > 1:
            return [file.place for file in self.truths]
        return folders or [self.name]

    def split_by_user(self) -> dict[str, Path]:
        splits = self.splits()
        by_truth = {nick: file for nick, file in self.labelled_by.items() if file in splits}
        return dict.fromkeys(self.histories, self.name) | self.folders | by_truth

    def add(self, nick: str, drafts: Sequence[Draft]) -> None:
        """Stores a history oldest first. An undated writing stays behind the one before it."""
        dates = [d.thread.messages[0].date if d.thread else d.date for d in drafts]
        self.notes.add("writings with no date, kept in file order", [nick] * dates.count(None))
        latest = datetime.min.replace(tzinfo=UTC)
        keys = [latest := date or latest for date in dates]
        order = sorted(range(len(drafts)), key=keys.__getitem__)
        self.histories[nick] = tuple([Writing(nick, n, *drafts[i]) for n, i in enumerate(order)])


def set_label(labels: dict[str, int], nick: str, label: int | None) -> None:
    if label is not None and labels.setdefault(nick, label) != label:
        raise InputError(f"{nick} is labelled both 0 and 1; a user has one label")
