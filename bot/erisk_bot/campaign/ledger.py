"""What is known of one round's delivery, and what follows from it. The journal keeps all of it.

A run that was resent may be a round ahead: the server may have filed the duplicate under the next
round. That stale answer would then end every later round early. So such a run is a suspect. It
goes after the others, and is left out if the round ends without it, which puts it back in step.
"""

from dataclasses import dataclass, field
from typing import Any

from erisk_bot.journal.reader import JournalReader

FACT = "delivery"


@dataclass
class Ledger:
    number: int
    tries: list[int]  # by run
    done: list[bool]
    order: list[int] = field(default_factory=list)  # the runs tried, by their latest POST
    refused: list[int] = field(default_factory=list)  # the runs whose first try was refused
    ended: int = 0  # the tries whose end the bot saw; a crash cut any other short
    busy_until: float = 0  # the Unix time until which the server may be at work on an answer
    suspects: list[int] = field(default_factory=list)  # in the order of their resending
    # The run that was last resent keeps going last for a while, as its first try may yet land.
    watched: list[int] = field(default_factory=list)  # one at most
    watched_until: float = 0

    @classmethod
    def new(cls, number: int, runs: int, **known: Any) -> Ledger:
        return cls(number, [0] * runs, [False] * runs, **known)

    @classmethod
    def read(cls, journal: JournalReader, runs: int) -> Ledger:
        """The last round's."""
        if (number := journal.last_round()) is None:
            return cls.new(-1, runs)
        known = journal.fact(FACT) or {}
        known = known if known.get("number") == number else {"number": number}
        ledger = cls.new(runs=runs, **known)
        for row in journal.deliveries(since=number):
            ledger.tries[row.run], ledger.done[row.run] = row.tries, bool(row.done)
        if not ledger.order:  # the first POST is marked with the round, and calm ones go by number
            ledger.order = [run for run in range(runs) if ledger.tries[run]]
        return ledger

    @property
    def begun(self) -> bool:
        """Whether any round has been played."""
        return self.number >= 0

    @property
    def facts(self) -> dict[str, Any]:
        """For the journal. A calm round needs none, as its tries say everything."""
        if not (self.busy_until or self.held_back or self.resent):
            return {}
        return {FACT: {k: v for k, v in vars(self).items() if k not in {"tries", "done"}}}

    @property
    def held_back(self) -> list[int]:
        """The runs that go after the others, in this order, each after a GET."""
        return self.suspects[::-1] or self.watched

    @property
    def untried(self) -> list[int]:
        """Of the runs that are not held back."""
        held = self.held_back
        return [run for run, tries in enumerate(self.tries) if not tries and run not in held]

    @property
    def waiting(self) -> list[int]:
        """The untried of those that are."""
        return [run for run in self.held_back if not self.tries[run]]

    @property
    def doubtful(self) -> list[int]:
        return [run for run, tries in enumerate(self.tries) if tries and not self.done[run]]

    @property
    def resent(self) -> list[int]:
        return [run for run in self.order if self.tries[run] > 1]

    @property
    def most_wanted(self) -> int:
        """The run to send while the round stands: the one least likely to be a duplicate."""
        refused = [run for run in self.refused if self.tries[run] == 1 and not self.done[run]]
        if refused and self.suspects:  # so that a suspect can still go very last
            return refused[0]
        if waiting := self.waiting:
            return waiting[0]
        return min(
            self.doubtful,
            key=lambda run: (self.tries[run], run not in refused, run in self.suspects),
        )

    @property
    def may_skip(self) -> bool:
        """Whether our own duplicates could have answered the whole of the next round."""
        return len({*self.held_back, *self.resent}) == len(self.tries)

    def misfiled(self, following: int) -> list[tuple[int, int]]:
        """The rounds and runs that may hold a stale answer, once the server is at `following`."""
        runs = range(len(self.tries))
        skipped = self.may_skip and following == self.number + 2
        # A watched run that is ahead may have been overtaken by its first try a round earlier.
        overtaken = [] if self.suspects else self.waiting
        return [
            *((self.number - 1, run) for run in overtaken),
            *((self.number, run) for run in self.waiting),
            *((self.number, run) for run in self._uncleared()),
            *((self.number + 1, run) for run in runs if skipped),
        ]

    def next(self, number: int, now: float, watch_seconds: float) -> Ledger:
        resent = self.resent
        suspects = [run for run in self._uncleared() if run not in resent] + resent
        ledger = Ledger.new(number, len(self.tries), suspects=suspects)
        if any(run in suspects for run in self.doubtful):  # its duplicate may be on the way still
            ledger.busy_until = self.busy_until
        if resent:
            ledger.watched, ledger.watched_until = resent[-1:], now + watch_seconds
        elif now < self.watched_until:
            ledger.watched, ledger.watched_until = self.watched, self.watched_until
        return ledger

    def _uncleared(self) -> list[int]:
        """The suspects that were sent, but for one that the server was surely waiting for."""
        very_last = [run for run in self.order[-1:] if self.tries[run] == 1]
        return [run for run in self.suspects if self.tries[run] and run not in very_last]
