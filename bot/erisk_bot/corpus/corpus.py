"""A corpus as it was read, and the checks that it must pass to be learnt from."""

from dataclasses import dataclass, field
from pathlib import Path

from erisk_runs.core.writing import User
from erisk_runs.support.errors import InputError, some


@dataclass(frozen=True)
class Corpus:
    name: str
    users: list[User] = field(repr=False)  # in nick order, each with at least one writing
    truth: dict[str, int] = field(repr=False)  # also of users who have no writings
    notes: list[str] = field(default_factory=list)
    splits: list[Path] = field(default_factory=list)  # of the downloads that hold several
    split_of: dict[str, str] = field(default_factory=dict, repr=False)  # by nick, if there are any

    def labelled(self) -> list[User]:
        """The users, provided that they are of one split, all labelled, and of both classes."""
        require_one_split(self.name, self.splits)
        if unknown := [user.nick for user in self.users if user.label is None]:
            raise InputError(
                f"{self.name}: no label for {len(unknown):,} of {len(self.users):,} users "
                f"({some(unknown)}); give each a line like '{unknown[0]} 0' in the truth file, "
                "or a value in the table's label column, or take them out. A truth file that "
                "lies elsewhere is named with --truth"
            )
        if len({user.label for user in self.users}) < 2:
            raise InputError(
                f"{self.name} has one class only: every user "
                f"({some(user.nick for user in self.users)}) is labelled {self.users[0].label}; "
                "add users of the other class, or check the labels"
            )
        return self.users


def require_one_split(name: str, splits: list[Path]) -> None:
    if len(splits) > 1:
        raise InputError(several_splits(name, splits))


def several_splits(name: str, splits: list[Path]) -> str:
    return (
        f"{name} holds several splits ({some(map(str, splits), 10)}), and one may be for testing; "
        "give each split that you mean by its own path, which may reach inside a zip or table. "
        "Where splits share a folder or a truth file, name the labels with --truth"
    )
