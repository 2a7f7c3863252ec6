"""The report's tables, as the page, LaTeX and CSV all receive them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import StringIO
from itertools import combinations, groupby

import numpy as np

from erisk_bot.formats.text import DECISIONS, RANKINGS, counted, inert
from erisk_bot.report.results import Line, RunResult
from erisk_runs.evaluation.scoring import RESAMPLES, Key, Measured, gain

COMPARED = ("precision", "recall", "f1", "erde5", "erde50", "latency_f1")
ALL_PAIRS_UP_TO = 6  # runs

_INTERVALS = f"Under each value is its 95% interval, from {RESAMPLES:,} resamples of the users."


@dataclass(frozen=True)
class Column:
    metric: str
    heading: str
    spec: str  # how its numbers are formatted
    rounds: int | None = None

    @property
    def key(self) -> Key:
        return self.metric, self.rounds

    def show(self, value: float | None) -> str:
        if value is None:
            return "\N{EN DASH}"
        text = format(value, self.spec if value else self.spec.removeprefix("+"))
        return text.removesuffix(".0").replace("-", "\N{MINUS SIGN}")


@dataclass(frozen=True)
class Cell:
    column: Column
    value: float | None
    interval: Sequence[float] | None = None
    mark: str = ""  # best in its column, or better or worse than the run it is set against

    @property
    def text(self) -> str:
        return self.column.show(self.value)

    @property
    def spread(self) -> str:
        return ", ".join(map(self.column.show, self.interval or ()))


@dataclass(frozen=True)
class Row:
    run: Line
    cells: Sequence[Cell]
    minus: Line | None = None


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    rows: Sequence[Row]

    @property
    def columns(self) -> list[Column]:
        return [cell.column for cell in self.rows[0].cells]

    @property
    def paired(self) -> bool:
        return self.rows[0].minus is not None

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Headings above the headings, with the number of columns that each spans."""
        spans = [(n, len(list(span))) for n, span in groupby(c.rounds for c in self.columns)]
        groups = [(f"after {counted(n, 'round')}" if n else "", width) for n, width in spans]
        return groups if any(title for title, _ in groups) else []


def tables_of(results: Sequence[RunResult], offset: int) -> list[Table]:
    tables = [_alerts(results, offset)]
    if results[0].positive is not None:
        tables = [decisions(results, offset), *tables, rankings(results), _differences(results)]
    caveats = dict.fromkeys(caveat for result in results for caveat in result.caveats)
    return [
        replace(table, caption=" ".join([*caveats, table.caption]))
        for table in tables
        if table.rows and table.columns
    ]


def decisions(results: Sequence[Line], offset: int) -> Table:
    columns = [Column(m, head, ".1f" if m == "latency" else ".3f") for m, head in DECISIONS.items()]
    caption = (
        f"The official decision metrics, the best in bold. {_INTERVALS}{_shifted(offset)} "
        "They are comparable with eRisk results only on the same collection."
    )
    return Table("decisions", "Decisions", caption, official(results, columns))


def rankings(results: Sequence[Line]) -> Table:
    reached = sorted({n for result in results for _, n in result.measured.values if n})
    columns = [Column(m, heading, ".2f", n) for n in reached for m, heading in RANKINGS.items()]
    caption = f"Users ranked by score, with the organisers' NDCG and ties by nick. {_INTERVALS}"
    return Table("rankings", "Rankings", caption, official(results, columns))


def official(results: Sequence[Line], columns: Sequence[Column]) -> list[Row]:
    def measured(result: Line, column: Column) -> Cell:
        if column.key not in result.measured.values:  # a ranking that this journal did not reach
            return Cell(column, None)
        return _cell(column, result.measured)

    down = [_best_marked([measured(result, column) for result in results]) for column in columns]
    return [Row(result, [cells[row] for cells in down]) for row, result in enumerate(results)]


def _best_marked(cells: Sequence[Cell]) -> Sequence[Cell]:
    """Values that look alike are marked alike, and nothing is best where all are equal."""
    gains = {
        cell.text: gain(cell.column.key, cell.value) for cell in cells if cell.value is not None
    }
    best = max(gains, key=gains.__getitem__) if len(gains) > 1 else None
    return [replace(cell, mark="best") if cell.text == best else cell for cell in cells]


def _differences(results: Sequence[RunResult]) -> Table:
    pairs = _pairs(results)
    columns = [Column(metric, DECISIONS[metric], "+z.3f") for metric in COMPARED]
    reached = [set(result.campaign.record.rankings) for pair in pairs for result in pair]
    if shared := reached and set.intersection(*reached):
        columns.append(Column("ndcg100", RANKINGS["ndcg100"], "+z.3f", max(shared)))
    caption = (
        "One run minus another, with 95% intervals from the same resamples for both. In bold, the "
        "interval excludes zero. Nothing is corrected for the number of comparisons."
    )
    rows = [Row(a, [_difference(a, b, column) for column in columns], b) for a, b in pairs]
    return Table("differences", "Paired differences", caption, rows)


def _pairs(results: Sequence[RunResult]) -> list[tuple[RunResult, RunResult]]:
    """Runs over the same users, the better first. Of many: the leader's pairs, and namesakes."""
    cohorts: dict[frozenset[str], list[RunResult]] = {}
    for result in sorted(
        results, key=lambda result: -float(result.measured.values["latency_f1", None])
    ):
        cohorts.setdefault(frozenset(result.campaign.record.nicks), []).append(result)
    return [
        (a, b)
        for cohort in cohorts.values()
        for a, b in combinations(cohort, 2)
        if len(cohort) <= ALL_PAIRS_UP_TO or a is cohort[0] or a.name == b.name
    ]


def _difference(a: RunResult, b: RunResult, column: Column) -> Cell:
    cell = _cell(column, a.measured.minus(b.measured))
    low, high = sorted(gain(column.key, end) for end in cell.interval or (0, 0))
    return replace(cell, mark="better" if low > 0 else "worse" if high < 0 else "")


def _alerts(results: Sequence[RunResult], offset: int) -> Table:
    def row(result: RunResult) -> Row:
        alerted, positive = result.delays > 0, result.positive
        counts = {"users": len(result.campaign.record.nicks), "alerts": int(alerted.sum())}
        if positive is not None:
            counts["true alerts"] = int((alerted & positive).sum())
            counts["false alerts"] = int((alerted & ~positive).sum())
            counts["missed"] = int((~alerted & positive).sum())
        cells = [Cell(Column(k.replace(" ", "_"), k, ",d"), n) for k, n in counts.items()]
        delay = float(np.median(result.delays[alerted])) + offset if alerted.any() else None
        return Row(result, [*cells, Cell(Column("median_delay", "median delay", ".1f"), delay)])

    caption = f"Users alerted on, and the median delay of all alerts.{_shifted(offset)}"
    return Table("alerts", "Alerts", caption, [row(result) for result in results])


def _cell(column: Column, measured: Measured) -> Cell:
    return Cell(column, measured.value(column.key), measured.interval(column.key))


def _shifted(offset: int) -> str:
    return (
        f" Delays in this table, and not in plots or lists, are shifted by {offset:+}."
        if offset
        else ""
    )


def as_csv(tables: Sequence[Table]) -> str:
    """One file, with a row for each number."""
    text = StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so a ';' in a name starts no cell
    writer.writerow(["table", "run", "minus", "metric", "rounds", "value", "low", "high"])
    for table in tables:
        for row in table.rows:
            names = inert(row.run.label), row.minus and inert(row.minus.label)
            for cell in row.cells:
                interval = cell.interval or (None, None)
                writer.writerow([table.name, *names, *cell.column.key, cell.value, *interval])
    return text.getvalue()
