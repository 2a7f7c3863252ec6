"""A comparison's leaderboard as tables and plots, for the report's page, LaTeX and CSV."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from erisk_bot.formats.text import DECISIONS, clipped, one_line
from erisk_bot.report.destinations import save
from erisk_bot.report.drawing import Plot, colour, legend
from erisk_bot.report.latex import as_latex
from erisk_bot.report.page import rendered
from erisk_bot.report.results import Line
from erisk_bot.report.tables import Cell, Column, Table, as_csv, decisions, official, rankings
from erisk_runs.evaluation.leaderboard import EVERYONE, Gap, Standing
from erisk_runs.evaluation.scoring import Key, gain
from erisk_runs.fitting.variants import Candidate, spelt

MOST_CURVES = 7


def write_comparison(
    standings: Sequence[Standing],
    candidates: Mapping[str, Candidate],
    key: Key,
    facts: Mapping[str, int],
    notices: Sequence[str],
    *,
    html: Path | None,
    latex: Path | None,
    csv: Path | None,
) -> None:
    kin = [candidates[s.name].family if s.name in candidates else s.name for s in standings]
    places = list(dict.fromkeys(kin))  # a run has one colour, whatever its settings
    lines = [
        Line(places.index(family), one_line(s.name), s.measured)
        for family, s in zip(kin, standings, strict=True)
    ]
    ranked = [line for line in lines if line.label != EVERYONE]
    tables = [_leaderboard(standings, lines, key), decisions(lines, 0), rankings(ranked)]
    files = []
    if html:
        plots = _plots(standings, candidates, key)
        page = rendered("comparison.html", tables=tables, plots=plots, facts=facts, notices=notices)
        files.append((html, page))
    files += [(path, spell(tables)) for path, spell in ((latex, as_latex), (csv, as_csv)) if path]
    save([(path, text.encode()) for path, text in files], private=None)


def _leaderboard(standings: Sequence[Standing], lines: Sequence[Line], key: Key) -> Table:
    def cell(name: str, gap: Gap) -> Cell:
        column = Column(f"{key[0]}_minus_{name.split()[-1]}", f"minus {name}", "+z.3f")
        mark = "better" if gain(key, gap.value) > 0 else "worse"
        return Cell(column, gap.value, gap.interval, mark if gap.beyond_chance else "")

    rows = [
        replace(
            row, cells=[*row.cells, cell("the best", s.from_best), cell(EVERYONE, s.from_everyone)]
        )
        for s, row in zip(
            standings, official(lines, [Column(key[0], DECISIONS[key[0]], ".3f")]), strict=True
        )
    ]
    caption = (
        "All that was fitted here was fitted without the users that it is scored on. The paired "
        "differences' 95% intervals hold for all rows together; those marked exclude zero. "
        f"The row {EVERYONE} alerts on all users at once."
    )
    return Table("leaderboard", "Leaderboard", caption, rows)


def _plots(
    standings: Sequence[Standing], candidates: Mapping[str, Candidate], key: Key
) -> list[Plot]:
    """For each varied setting, a curve for each run and choice of the other settings."""
    varied: dict[str, dict[str, list[tuple[Any, Standing]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for standing in (s for s in standings if s.name in candidates):
        candidate = candidates[standing.name]
        for setting, value in candidate.settings.items():
            others = {name: v for name, v in candidate.settings.items() if name != setting}
            varied[setting][spelt(candidate.family, others)].append((value, standing))
    caption = f"With 95% intervals. Only the {MOST_CURVES} curves that reach best are drawn."
    return [
        Plot(
            f"varied-{number}",
            f"{DECISIONS[key[0]]} against {one_line(setting)}",
            caption if len(curves) > MOST_CURVES else "With 95% intervals.",
            3.2,
            partial(_draw, dict([*curves.items()][:MOST_CURVES]), setting, key),
        )
        for number, (setting, curves) in enumerate(varied.items(), 1)
    ]


def _draw(
    curves: Mapping[str, list[tuple[Any, Standing]]], setting: str, key: Key, figure: Figure
) -> None:
    """Values are spaced evenly, since a grid may be logarithmic or of words."""
    values = list(
        {repr(value): value for points in curves.values() for value, _ in points}.values()
    )
    values.sort(key=None if all(isinstance(value, int | float) for value in values) else str)
    axes, handles = figure.subplots(), []
    for place, points in enumerate(curves.values()):
        by_place = sorted((values.index(value), n) for n, (value, _) in enumerate(points))
        measured = [points[n][1].measured for _, n in by_place]
        across = np.array([at for at, _ in by_place]) + 0.02 * (place - (len(curves) - 1) / 2)
        low, high = np.transpose([one.interval(key) or [np.nan] * 2 for one in measured])
        axes.vlines(across, low, high, colors=colour(place), alpha=0.35)
        handles += axes.plot(
            across, [one.values[key] for one in measured], "o-", color=colour(place), markersize=4
        )
    axes.set_xticks(range(len(values)), [clipped(one_line(str(value)), 20) for value in values])
    axes.set(xlabel=one_line(setting), ylabel=DECISIONS[key[0]])
    legend(figure, handles, [one_line(name) for name in curves])
