"""What a report needs of each journal, read in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from erisk_bot.journal.reader import JournalReader
from erisk_runs import InputError, Writing
from erisk_runs.evaluation.scoring import Record
from erisk_runs.support.arrays import Floats, Ints

SNAPSHOTS = 120  # rounds whose scores are kept, spaced evenly on a logarithmic axis
EVENTS = ("start", "change", "move", "skip", "resend", "retry", "alarm", "misfiled", "odd")


@dataclass(frozen=True, eq=False)
class CampaignSummary:
    path: Path
    name: str  # tells it from the report's other journals
    entry: dict[str, Any]
    finished: bool
    record: Record
    numbers: Ints  # the server's, for each round
    received: Floats
    committed: Floats
    writings: int
    snapshots: dict[int, Floats]  # runs x users so far, by round number
    alert_scores: dict[tuple[int, int], float]  # by run and user
    events: dict[str, list[dict[str, Any]]]  # by kind
    at_alerts: list[Writing]  # empty unless writings were asked for

    @property
    def state(self) -> str:
        if not self.entry["server"]:
            return "replay"
        return "finished campaign" if self.finished else "unfinished campaign"

    @property
    def caveat(self) -> str:
        if self.finished or not self.entry["server"]:
            return ""
        return f"{self.name} has not finished; this is how it stood at round {self.numbers[-1]}."

    @property
    def deciding(self) -> Floats:
        """Seconds from each round's arrival until its answers were stored."""
        return self.committed - self.received

    @property
    def cycles(self) -> Floats:
        """Seconds from each round's arrival to the next one's; NaN at a restart and at the end."""
        starts = np.searchsorted(sorted(e["at"] for e in self.events["start"]), self.received)
        return np.append(np.where(np.diff(starts) == 0, np.diff(self.received), np.nan), np.nan)


def read_campaigns(
    journals: Sequence[Path], ranks_at: Sequence[int], with_writings: bool
) -> list[CampaignSummary]:
    paths = list({path.resolve(): path for path in journals}.values())
    if not paths:
        raise InputError("a report needs a journal; name one with --journal")
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else [path.as_posix() for path in paths]
    campaigns = []
    for path, name in zip(paths, names, strict=True):
        with JournalReader.open(path) as journal:
            campaigns.append(_read(journal, name, ranks_at, with_writings))
    return campaigns


def _read(
    journal: JournalReader, name: str, ranks_at: Sequence[int], with_writings: bool
) -> CampaignSummary:
    # A bot may be adding rounds. The report ends with those that are there at this moment.
    entry, finished, rounds = journal.entry, bool(journal.fact("finished")), journal.rounds()
    numbers, sizes, received, committed = map(np.array, zip(*rounds, strict=True))
    kept = set(numbers[np.geomspace(1, len(numbers), SNAPSHOTS).round().astype(int) - 1].tolist())
    record, snapshots, alert_scores = Record(entry["runs"], ranks_at), {}, {}
    for number, answers in takewhile(lambda played: played[0] <= numbers[-1], journal.answers()):
        record.add(number, answers)
        for run, user in np.argwhere(record.delays == number + 1).tolist():
            alert_scores[run, user] = answers.scores[run, user]
        if number in kept:
            snapshots[number] = answers.scores
    return CampaignSummary(
        path=journal.path,
        name=name,
        entry=entry,
        finished=finished,
        record=record,
        numbers=numbers,
        received=received,
        committed=committed,
        writings=int(sizes.sum()),
        snapshots=snapshots,
        alert_scores=alert_scores,
        events={kind: journal.events(kind) for kind in EVENTS},
        at_alerts=_at_alerts(journal, record) if with_writings else [],
    )


def _at_alerts(journal: JournalReader, record: Record) -> list[Writing]:
    delays = dict(zip(record.nicks, record.delays.T.tolist(), strict=True))
    last = int(record.delays.max())
    earlier = takewhile(lambda writing: writing.number < last, journal.writings())
    return [writing for writing in earlier if writing.number + 1 in delays[writing.nick]]
