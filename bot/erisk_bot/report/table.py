"""A table as the page, LaTeX and CSV all receive it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from erisk_bot.report.results import Key, Result
from erisk_bot.text import counted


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
    run: Result
    cells: Sequence[Cell]
    minus: Result | None = None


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
