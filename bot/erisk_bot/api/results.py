"""What a journal has to say: metrics, the report, explanations and exports."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import structlog

from erisk_bot import logs
from erisk_bot.api.sources import (
    Place,
    TruthSource,
    path_of,
    truth_of,
)
from erisk_bot.campaign.entry import Entry, RunsSource
from erisk_bot.conventions import JOURNAL, REPORT
from erisk_bot.corpus import absence_warning
from erisk_bot.corpus.hints import ColumnNames, Words
from erisk_bot.journal.reader import JournalReader
from erisk_bot.report import write_report
from erisk_bot.report.export import export_answers
from erisk_runs import RANKS_AT, InputError
from erisk_runs.evaluation import explanation, scoring
from erisk_runs.support.errors import some, suggest

log = structlog.get_logger()


@logs.configured
def evaluate(
    truth: TruthSource,
    journal: Place = JOURNAL,
    *,
    offset: int = 0,
    ranks_at: Sequence[int] = RANKS_AT,
    columns: ColumnNames | None = None,
    positive: Words = (),
) -> dict[str, Any]:
    """The official metrics of a journal, against labels, a truth file or a corpus.

    `offset` is added to every delay, and users are ranked after each of `ranks_at` rounds.
    """
    with JournalReader.open(Path(journal)) as reader:
        if not reader.fact("finished"):
            log.warning("the campaign is not finished", last_round=reader.last_round())
        record = reader.record(ranks_at)
    labels = truth_of(truth, columns, positive)
    try:
        result = scoring.evaluate(record, labels, offset=offset)
    except InputError as error:
        raise InputError(f"{truth}: {error}" if isinstance(truth, Place) else error) from None
    if warning := absence_warning(labels, record.nicks):
        log.warning(warning)
    return result


@logs.configured
def report(
    truth: TruthSource | None = None,
    journals: Place | Sequence[Place] = JOURNAL,
    *,
    html: Place = REPORT,
    latex: Place | None = None,
    csv: Place | None = None,
    pdf: Place | None = None,
    with_writings: bool = False,
    offset: int = 0,
    ranks_at: Sequence[int] = RANKS_AT,
    columns: ColumnNames | None = None,
    positive: Words = (),
) -> list[Path]:
    """Write the page and whichever tables and plots are asked for, and list the files.

    `pdf` is a folder. A page `with_writings` quotes them, and must not be passed on.
    """
    return write_report(
        [Path(journals)] if isinstance(journals, Place) else [Path(j) for j in journals],
        None if truth is None else truth_of(truth, columns, positive),
        html=Path(html),
        latex=path_of(latex),
        csv=path_of(csv),
        pdf=path_of(pdf),
        with_writings=with_writings,
        offset=offset,
        ranks_at=ranks_at,
    )


@logs.configured
def explain(
    nick: str,
    runs: RunsSource = None,
    models: Place | None = None,
    journal: Place = JOURNAL,
    top: int = 3,
    run: str | None = None,
    accept_changes: bool = False,
) -> list[explanation.Explanation]:
    """For each run, or `run`: the user's scores and the `top` writings that mattered most."""
    with JournalReader.open(Path(journal)) as reader:
        names = reader.entry["runs"]
        if run is not None and run not in names:
            raise InputError(f"{journal} has no run '{run}'; {suggest(run, names)}")
        entry = Entry.resume(reader, runs, path_of(models))
        if not accept_changes and set(entry.runs.edited) & set(entry.changes(reader.entry)):
            entry.runs.require_unedited()
        accepted = [key for event in reader.events("change") for key in event["changes"]]
        if changes := [*accepted, *entry.changes(reader.entry)]:
            log.warning("scores may differ from the campaign's", changed=some(changes))
        if not (history := list(reader.writings(nick=nick))):
            raise InputError(f"{journal} has no writing of '{nick}'; it has {some(reader.nicks())}")
        numbers = {writing.number for writing in history}
        answers = [given for number, given in reader.answers() if number in numbers]
    with closing(entry.runs):
        return explanation.explain(entry.runs, history, answers, top, run)


@logs.configured
def export(out: Place, journal: Place = JOURNAL) -> None:
    """Every round's scores and decisions, as CSV or Parquet."""
    with JournalReader.open(Path(journal)) as reader:
        export_answers(reader, Path(out))
