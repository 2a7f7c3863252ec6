"""The command `explain`, and how it draws a user's history in a terminal."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from erisk_bot.cli import show
from erisk_bot.cli.options import AcceptChanges, Journal, Models, Runs
from erisk_bot.conventions import JOURNAL
from erisk_bot.formats.text import clipped, one_line

if TYPE_CHECKING:
    from erisk_runs.evaluation.explanation import Explanation

HISTORY_ROWS = 10
OTHER_REASONS = 5  # such as neighbours, of which a vote may have hundreds
BAR = 30
LISTED = {"part": "weighed", "word": "words", "context word": "context words"}  # a line for each


def explain(
    nick: str,
    journal: Journal = JOURNAL,
    run: Annotated[str | None, Option(help="Only the run of this name.")] = None,
    top: Annotated[int, Option(min=0, help="How many writings to show for each run.")] = 3,
    runs: Runs = None,
    models: Models = None,
    accept_changes: AcceptChanges = False,
) -> None:
    """Show why each run alerted on a user, or did not."""
    from erisk_bot import api

    for found in api.explain(nick, runs, models, journal, top, run, accept_changes):
        _show_history(found)
        _show_writings(found)


def _show_history(found: Explanation) -> None:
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


def _show_writings(found: Explanation) -> None:
    for moment, reasons in found.weightiest:
        text = clipped(one_line(moment.writing.content), 300)
        print(f"  round {moment.writing.number}, score {moment.score:.3f}: {text}")
        lines = [
            f"{title}: {', '.join(items)}"
            for kind, title in LISTED.items()
            if (items := [f"{r.text} {r.weight:+.2f}" for r in reasons if r.kind == kind])
        ]
        others = [f"{r.kind} ({r.weight:.2f}): {r.text}" for r in reasons if r.kind not in LISTED]
        lines += others[:OTHER_REASONS]
        if rest := others[OTHER_REASONS:]:
            lines.append(f"and {len(rest):,} more")
        for line in lines:
            print(f"      {one_line(line)}")
    print()
