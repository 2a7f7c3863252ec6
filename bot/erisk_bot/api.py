"""The commands, for Python. Each takes what its command takes, and returns what that prints."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import structlog

from erisk_bot import logs
from erisk_bot import replay as offline
from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.options import Options
from erisk_bot.defaults import JOURNAL, MODELS, REPLAY_JOURNAL, REPORT
from erisk_bot.entry import Entry, RunsSource
from erisk_bot.exits import Exit
from erisk_bot.formats.text import counted
from erisk_bot.journal.reader import JournalReader
from erisk_bot.journal.status import read_status
from erisk_bot.settings import Settings, read_settings
from erisk_bot.sources import (
    CorpusSource,
    Place,
    TruthSource,
    corpus_of,
    path_of,
    truth_of,
    warn_if_trained_on,
)
from erisk_bot.tune import tune
from erisk_runs import RANKS_AT, InputError
from erisk_runs.core.runs import Runs
from erisk_runs.evaluation import explanation, scoring
from erisk_runs.fitting import train as fitting
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import Findings, check_storable, save_models
from erisk_runs.support.errors import some, suggest
from erisk_runs.support.heap import rare_collections

__all__ = ["evaluate", "explain", "export", "replay", "report", "run", "status", "train", "tune"]

log = structlog.get_logger()
logs.configure()


@rare_collections()
def train(
    corpus: CorpusSource,
    runs: Runs | Place = "default",
    models: Place | None = MODELS,
    overrides: Mapping[str, Any] = {},
) -> Findings:
    """Fit and tune the runs, and add them to the models folder unless `models` is None."""
    if overrides and isinstance(runs, Runs):
        raise InputError("overrides go with a preset or a runs file, not with runs that are built")
    runs = runs if isinstance(runs, Runs) else read_runs(runs, overrides)
    with closing(runs):
        users = corpus_of(corpus).labelled()
        if models is not None:
            check_storable(runs)  # fail now, not after an hour
            Path(models).mkdir(parents=True, exist_ok=True)
        findings = fitting.train(runs, users, to_store=models is not None)
        if models is not None:
            log.info("models saved", folder=str(save_models(runs, findings, Path(models))))
    return findings


@rare_collections()
def replay(
    corpus: CorpusSource,
    runs: RunsSource = None,
    models: Place | None = None,
    journal: Place = REPLAY_JOURNAL,
    *,
    overrides: Mapping[str, Any] = {},
    users: int | None = None,
    rounds: int | None = None,
    offset: int = 0,
    ranks_at: Sequence[int] = RANKS_AT,
) -> dict[str, Any]:
    """Play a corpus without a server, afresh, and give the official metrics."""
    entry = Entry.load(runs, path_of(models), overrides)
    with closing(entry.runs):
        corpus = corpus_of(corpus)
        chosen, truth = corpus.labelled(), corpus.truth
        if users is not None:
            chosen = offline.sample(chosen, users)
            truth = {user.nick: truth[user.nick] for user in chosen}
        warn_if_trained_on(entry.runs, chosen)
        offline.replay(entry, chosen, Path(journal), rounds)
    return evaluate(truth, journal, offset=offset, ranks_at=ranks_at)


def run(
    runs: RunsSource = None,
    models: Place | None = None,
    journal: Place = JOURNAL,
    settings: Settings | None = None,
    **options: Any,
) -> Exit:
    """Play the campaign or resume it. `options` are those of `campaign.options.Options`."""
    settings = settings or read_settings(Settings)
    return launch(settings, Path(journal), runs, path_of(models), Options(**options))


def status(journal: Place = JOURNAL) -> dict[str, Any]:
    return read_status(Path(journal))


def evaluate(
    truth: TruthSource,
    journal: Place = JOURNAL,
    *,
    offset: int = 0,
    ranks_at: Sequence[int] = RANKS_AT,
) -> dict[str, Any]:
    """The official metrics of a journal, against labels, a truth file or a corpus."""
    with JournalReader.open(Path(journal)) as reader:
        if not reader.fact("finished"):
            log.warning("the campaign is not finished", last_round=reader.last_round())
        record = reader.record(ranks_at)
    labels = truth_of(truth)
    try:
        result = scoring.evaluate(record, labels, offset=offset)
    except InputError as error:
        raise InputError(f"{truth}: {error}" if isinstance(truth, Place) else error) from None
    if absent := sorted(labels.keys() - record.nicks):
        log.warning(
            f"the campaign never met {counted(len(absent), 'user')} of the truth "
            f"({some(absent)}); the positive among them count as missed"
        )
    return result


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
) -> list[Path]:
    """Write the page and whichever tables and plots are asked for, and list the files."""
    from erisk_bot.report import write_report  # it loads matplotlib

    return write_report(
        [Path(journals)] if isinstance(journals, Place) else [Path(j) for j in journals],
        None if truth is None else truth_of(truth),
        html=Path(html),
        latex=path_of(latex),
        csv=path_of(csv),
        pdf=path_of(pdf),
        with_writings=with_writings,
        offset=offset,
        ranks_at=ranks_at,
    )


@rare_collections()
def explain(
    nick: str,
    runs: RunsSource = None,
    models: Place | None = None,
    journal: Place = JOURNAL,
    top: int = 3,
    run: str | None = None,
) -> list[explanation.Explanation]:
    """For each run, or `run`: the user's scores and the `top` writings that mattered most."""
    with JournalReader.open(Path(journal)) as reader:
        names = reader.entry["runs"]
        if run is not None and run not in names:
            raise InputError(f"{journal} has no run '{run}'; {suggest(run, names)}")
        entry = Entry.resume(reader, runs, path_of(models))
        accepted = [key for event in reader.events("change") for key in event["changes"]]
        if changes := [*accepted, *entry.changes(reader.entry)]:
            log.warning("scores may differ from the campaign's", changed=some(changes))
        if not (history := list(reader.writings(nick=nick))):
            raise InputError(f"{journal} has no writing of '{nick}'; it has {some(reader.nicks())}")
        numbers = {writing.number for writing in history}
        answers = [given for number, given in reader.answers() if number in numbers]
    with closing(entry.runs):
        return explanation.explain(entry.runs, history, answers, top, run)


def export(out: Place, journal: Place = JOURNAL) -> None:
    """Every round's scores and decisions, as CSV or Parquet."""
    from erisk_bot.report.export import export_answers  # it loads pyarrow

    with JournalReader.open(Path(journal)) as reader:
        export_answers(reader, Path(out))
