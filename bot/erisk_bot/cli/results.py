"""Commands that read a journal."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from erisk_bot.cli import show
from erisk_bot.cli.options import (
    RANKS_AT,
    Columns,
    Journal,
    Json,
    Models,
    Offset,
    RanksAt,
    Runs,
    numbers,
    pairs,
)
from erisk_bot.journal.files import JOURNAL
from erisk_bot.text import clipped, one_line
from erisk_runs import InputError
from erisk_runs.errors import suggest

if TYPE_CHECKING:
    from erisk_runs.explanation import Explanation

HISTORY_ROWS = 10
OTHER_REASONS = 5  # such as neighbours, of which a vote may have hundreds
BAR = 30


def evaluate(
    truth: Annotated[Path, Argument(help="A truth file or a corpus.")],
    journal: Journal = JOURNAL,
    offset: Offset = 0,
    ranks_at: RanksAt = RANKS_AT,
    columns: Columns = None,
    json: Json = False,
) -> None:
    """Print a journal's official metrics."""
    from erisk_bot import api
    from erisk_bot.corpus import read_truth

    labels = read_truth(truth, columns=pairs(columns, "--column")) if columns else truth
    show.metrics(api.evaluate(labels, journal, offset=offset, ranks_at=numbers(ranks_at)), json)


def report(
    truth: Annotated[Path | None, Argument(help="A truth file or a corpus.")] = None,
    journal: Annotated[
        list[Path] | None, Option(help="May be repeated.  [default: campaign.db]")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", help="The page.")] = Path("report.html"),
    latex: Annotated[Path | None, Option(help="Also write the tables as LaTeX.")] = None,
    csv: Annotated[Path | None, Option(help="Also write the tables as CSV.")] = None,
    pdf: Annotated[Path | None, Option(help="Also save the plots, in this folder.")] = None,
    with_writings: Annotated[
        bool, Option("--with-writings", help="Quote writings; then do not pass the page on.")
    ] = False,
    offset: Offset = 0,
    ranks_at: RanksAt = RANKS_AT,
    columns: Columns = None,
) -> None:
    """Write one HTML page of tables and plots."""
    from erisk_bot import api
    from erisk_bot.corpus import read_truth

    for option, path in ("--latex", latex), ("--csv", csv):
        if path and _holds_labels(path):  # as in `report --latex truth.txt`
            raise InputError(f"{option} names a file to write, and {path} holds labels")
    written = api.report(
        truth and read_truth(truth, columns=pairs(columns, "--column")),
        journal or [JOURNAL],
        html=out,
        latex=latex,
        csv=csv,
        pdf=pdf,
        with_writings=with_writings,
        offset=offset,
        ranks_at=numbers(ranks_at),
    )
    print(*written, sep="\n")


def explain(
    nick: str,
    journal: Journal = JOURNAL,
    run: Annotated[str | None, Option(help="Only the run of this name.")] = None,
    top: Annotated[int, Option(min=0, help="How many writings to show for each run.")] = 3,
    runs: Runs = None,
    models: Models = None,
) -> None:
    """Show why each run alerted on a user, or did not."""
    from erisk_bot import api

    by_name = {found.run.name: found for found in api.explain(nick, runs, models, journal, top)}
    if run is not None and run not in by_name:
        raise InputError(f"{journal} has no run '{run}'; {suggest(run, by_name)}")
    for name in by_name if run is None else [run]:
        _show_history(by_name[name])
        _show_writings(by_name[name])


def export(
    out: Annotated[Path, Argument(help="A .csv or .parquet file.")], journal: Journal = JOURNAL
) -> None:
    """Write every round's scores and decisions as a table."""
    from erisk_bot import api

    api.export(out, journal)


def _holds_labels(path: Path) -> bool:
    from erisk_bot.corpus import read_truth

    try:
        return path.is_file() and bool(read_truth(path))
    except InputError:
        return False


def _show_history(found: "Explanation") -> None:
    """Evenly spaced rounds, with the alert and the peak, as bars against the threshold."""
    moments, threshold = found.moments, found.threshold
    finite = [m.signal for m in moments if abs(m.signal) != float("inf")]
    marks = finite + ([threshold] if threshold is not None and finite else [])
    low, high = min(marks, default=0), max(marks, default=0)

    def place(value: float) -> int:
        return round(BAR * (min(max(value, low), high) - low) / ((high - low) or 1))

    shown = [*moments[:: len(moments) // HISTORY_ROWS + 1], *moments[-1:]]
    shown += sorted(moments, key=lambda moment: -moment.signal)[:1]
    shown += [moment for moment in moments if moment.writing.number == found.alert_round]
    rows = []
    for number, moment in sorted({moment.writing.number: moment for moment in shown}.items()):
        bar = list(("#" * place(moment.signal)).ljust(BAR + 1))
        if threshold is not None and finite:
            bar[place(threshold)] = "|"
        signal = {float("inf"): "vote", -float("inf"): "-"}.get(
            moment.signal, f"{moment.signal:.3f}"
        )
        bars = "".join(bar) + (" alert" if number == found.alert_round else "")
        rows.append({"round": number, "score": moment.score, "signal": signal.rjust(7), "": bars})
    verdict = "no alert" if found.alert_round is None else f"alert in round {found.alert_round}"
    rule = f"policy {found.run.policy.kind}"
    rule += f", threshold {threshold:.3f} (|)" if threshold is not None and finite else ""
    show.table(f"{found.run.name}: {verdict}; {rule}", rows)


def _show_writings(found: "Explanation") -> None:
    for moment, reasons in found.weightiest:
        text = clipped(one_line(moment.writing.content), 300)
        print(f"  round {moment.writing.number}, score {moment.score:.3f}: {text}")
        words = [f"{r.text} {r.weight:+.2f}" for r in reasons if r.kind == "word"]
        lines = [f"words: {', '.join(words)}"] if words else []
        others = [f"{r.kind} ({r.weight:.2f}): {r.text}" for r in reasons if r.kind != "word"]
        lines += others[:OTHER_REASONS]
        if rest := others[OTHER_REASONS:]:
            lines.append(f"and {len(rest):,} more")
        for line in lines:
            print(f"      {one_line(line)}")
    print()
