"""`compare`: from runs files and a grid to a leaderboard, and to the entry that it suggests."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Unpack

import structlog

from erisk_bot import logs
from erisk_bot.api.sources import CorpusSource, Place, Reading, corpus_of, path_of
from erisk_bot.api.training import goal_named, runs_file_path, write_runs
from erisk_bot.corpus import Corpus
from erisk_bot.corpus.corpus import doubles
from erisk_bot.formats.text import DECISIONS
from erisk_bot.report.destinations import check_destination
from erisk_bot.settings import MOST_RUNS
from erisk_runs import InputError
from erisk_runs.evaluation.leaderboard import EVERYONE, Standing, by_each_metric, leaderboard
from erisk_runs.fitting import compare as folding
from erisk_runs.fitting.variants import Candidate, Source, Variants, read_variants
from erisk_runs.support.errors import some, suggest

log = structlog.get_logger()


@logs.configured
def compare(
    corpus: CorpusSource,
    runs: Source | Sequence[Source] = "default",
    vary: Mapping[str, Sequence[Any]] = {},
    *,
    overrides: Mapping[str, Any] = {},
    metric: str = "latency_f1",
    hold_out: Literal["folds", "corpora", "later"] = "folds",
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    out: Place | None = None,
    pick: Sequence[str] = (),
    html: Place | None = None,
    latex: Place | None = None,
    csv: Place | None = None,
    jobs: int | None = None,
    resume: bool = False,
    **reading: Unpack[Reading],
) -> dict[str, Any]:
    """Cross-validate presets, runs files or dicts on the same folds, and rank them by `metric`.

    `vary` maps `STAGE.SETTING` to the values to try. `hold_out` takes `folds` at random, `repeats`
    times over; or each corpus in turn; or the later users. `out` is the runs file to write, of the
    rows in `pick` or else of the best for each official metric. `jobs` limits the processes, and
    `resume` carries an interrupted comparison on.
    """
    if (metric := goal_named(metric)) not in DECISIONS:
        raise InputError(
            f"'{metric}' is no official metric; rank by latency_f1, f1, erde5 or erde50"
        )
    if jobs is not None and jobs < 1:
        raise InputError("jobs is a number of processes; leave it out for one on each core")
    if pick and not out:
        raise InputError("--pick goes with --out, which names the runs file to write")
    out, files = (
        out and runs_file_path(out),
        {"html": path_of(html), "latex": path_of(latex), "csv": path_of(csv)},
    )
    for path in filter(None, files.values()):
        check_destination(path)
    sources: Any = runs if isinstance(runs, list | tuple) else [runs]
    with closing(read_variants(sources, vary, overrides)) as variants:
        candidates = {candidate.run.name: candidate for candidate in variants.candidates}
        picked = _picked([pick] if isinstance(pick, str) else pick, candidates)
        read = corpus_of(corpus, **reading)
        dealt = _dealt(read, hold_out, folds, repeats, seed)
        validated = folding.cross_validate(
            variants.candidates, read.users, dealt, jobs=jobs, resume=resume
        )
        failures = variants.failures | validated.failures
        if not validated.records:
            raise InputError("every run failed: " + "; ".join(dict.fromkeys(failures.values())))
        truth = {nick: read.truth[nick] for nick in validated.records[0].nicks}
        standings = leaderboard(validated.records, truth, (metric, None))
        chosen = picked or _best(standings, candidates)
        if out:
            write_runs(variants.as_runs(chosen), Path(out))
    notes = _notes(standings, failures) + _leaks(variants, read)
    if failures:
        log.warning("left out of the leaderboard, as they failed", runs=some(failures))
    if any(files.values()):
        from erisk_bot.report.comparison import write_comparison  # it loads matplotlib

        facts = {"users": len(truth), "positive": sum(truth.values()), "folds": len(dealt[0])}
        facts |= {"repeats": len(dealt), "runs": len(standings) - 1}
        write_comparison(standings, candidates, (metric, None), facts, notes, **files)
    return {
        "metric": metric,
        "runs": [_row(standing, candidates) for standing in standings],
        "failed": [{"name": name, "cause": cause} for name, cause in failures.items()],
        "entry": [candidate.run.name for candidate in chosen],
        "notes": notes,
    }


def _dealt(corpus: Corpus, hold_out: str, folds: int, repeats: int, seed: int) -> folding.Repeats:
    users = corpus.labelled()
    if hold_out == "folds":
        if not (2 <= folds <= 100 and 1 <= repeats <= 100 and seed >= 0):
            raise InputError("there may be 2 to 100 folds, 1 to 100 repeats, and a seed from 0")
        return folding.at_random(users, folds, repeats, seed)
    if repeats != 1:
        raise InputError("only random folds can be repeated")
    if hold_out == "later":
        return folding.the_later(users)
    if hold_out != "corpora":
        raise InputError(f"cannot hold out '{hold_out}'; choose from: corpora, folds, later")
    if len(set(corpus.source_of.values())) < 2:
        raise InputError("to hold out each corpus in turn, give at least two, of different users")
    return folding.by_group(users, corpus.source_of)


def _picked(names: Sequence[str], candidates: Mapping[str, Candidate]) -> list[Candidate]:
    for name in set(names) - candidates.keys():
        raise InputError(f"there is no row '{name}' to pick; {suggest(name, candidates)}")
    if len(chosen := _with_voters(names, candidates)) > MOST_RUNS:
        raise InputError(f"these are {len(chosen)} runs with their voters; a team has {MOST_RUNS}")
    return chosen


def _with_voters(names: Sequence[str], candidates: Mapping[str, Candidate]) -> list[Candidate]:
    runs = (one for name in names for one in (*candidates[name].run.voters, candidates[name].run))
    return [candidates[run.name] for run in dict.fromkeys(runs)]


def _best(standings: Sequence[Standing], candidates: Mapping[str, Candidate]) -> list[Candidate]:
    """For each official metric, the best run not taken yet; if possible, one with other alerts."""
    names: list[str] = []
    for ranked in by_each_metric(standings):
        taken = {candidate.run.name for candidate in _with_voters(names, candidates)}
        alerts = {standing.alerts for standing in ranked if standing.name in taken}
        fitting = (
            standing.name
            for standing in sorted(ranked, key=lambda standing: standing.alerts in alerts)
            if len(taken) < len(_with_voters([*names, standing.name], candidates)) <= MOST_RUNS
        )
        names += islice(fitting, 1)
    return _with_voters(names, candidates)


def _notes(standings: Sequence[Standing], failures: Mapping[str, str]) -> list[str]:
    best, *others = (standing for standing in standings if standing.name != EVERYONE)
    notes = [f"These failed, and are left out: {some(failures)}."] if failures else []
    if others:
        notes.append(
            f"As the best of {len(others) + 1:,} runs, {best.name} is a little too good: "
            "some of its lead is luck. Report it on other users."
        )
    if not best.from_everyone.beyond_chance or standings[0].name == EVERYONE:
        notes.append("The best run does not beat alerting on everyone beyond chance.")
    return notes


def _leaks(variants: Variants, corpus: Corpus) -> list[str]:
    """Ways in which a row may have met its held-out users, which no fold can rule out."""
    notes = []
    if fitted := [name for stage, name in variants.names.items() if stage.fitted_elsewhere]:
        notes.append(
            f"{some(fitted)} came fitted, and no fold fitted it again. If it learnt from these "
            "users, its rows are too good: hand over its class instead."
        )
    if twice := doubles(corpus.users):
        notes.append(
            f"Some histories open like another's: {some(twice)}. If each pair is one person, "
            "rows that learn are too good: take one of them out."
        )
    return notes


def _row(standing: Standing, candidates: Mapping[str, Candidate]) -> dict[str, Any]:
    candidate = candidates.get(standing.name)
    return {
        "name": standing.name,
        **standing.measured.as_json(),
        "minus_best": standing.from_best.as_json(),
        "minus_everyone": standing.from_everyone.as_json(),
        "file": candidate and candidate.file,
        "settings": candidate.settings if candidate else {},
    }
