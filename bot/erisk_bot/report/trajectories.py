"""The plot of how each run's scores moved, for two groups of users."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from erisk_bot.report.drawing import DOT_AT_END, Plot, delay_axis, legend
from erisk_bot.report.results import Result
from erisk_bot.text import clipped
from erisk_runs.support.arrays import Bools, Floats

PANELS_IN_A_ROW = 3
LARGEST_SCORE = 1e100  # beyond this, an axis's arithmetic may overflow
RED, GREY = "#c0392b", "#44546e"


def trajectories(results: Sequence[Result]) -> Plot:
    known = results[0].positive is not None
    labels = ["positive users", "controls"] if known else ["users alerted on", "other users"]
    columns = min(len(results), PANELS_IN_A_ROW)
    rows = -(-len(results) // columns)

    def draw(figure: Figure) -> None:
        for result in results:
            axes = figure.add_subplot(rows, columns, result.place + 1)
            red = np.isin(result.campaign.record.nicks, list(result.positives))
            red = red if known else result.delays > 0
            lines = [_group(axes, result, red, RED), _group(axes, result, ~red, GREY)]
            delay_axis(axes, results)
            axes.set_title(clipped(result.label, 32))
        legend(figure, lines, labels)

    caption = (
        "The ranking scores that each run sent, with a dot at each alert. A line is a group's "
        "median, the dark band its middle half, and the light band its 5th to 95th percentile. "
        "A user out of writings keeps the last score."
    )
    return Plot("scores", "Score trajectories", caption, 0.2 + 2.2 * rows, draw)


def _group(axes: Axes, result: Result, members: Bools, colour: str) -> Artist:
    campaign, run = result.campaign, result.index
    alerts = campaign.record.delays[run]
    alerted = np.flatnonzero(members & (alerts > 0))
    heights = _bounded(np.array([campaign.alert_scores[run, user] for user in alerted.tolist()]))
    axes.scatter(alerts[alerted], heights, s=7, color=colour, alpha=0.7, linewidths=0, zorder=3)

    delays = np.array(list(campaign.snapshots)) + 1
    scores = [table[run, members[: table.shape[1]]] for table in campaign.snapshots.values()]
    lowest, low, median, high, highest = np.array([_percentiles(s) for s in scores]).T
    axes.fill_between(delays, lowest, highest, color=colour, alpha=0.08, linewidth=0)
    axes.fill_between(delays, low, high, color=colour, alpha=0.16, linewidth=0)
    return axes.plot(delays, median, color=colour, **DOT_AT_END)[0]


def _percentiles(scores: Floats) -> Floats:
    if not len(scores):
        return np.full(5, np.nan)
    return np.percentile(_bounded(scores), [5, 25, 50, 75, 95])


def _bounded(scores: Floats) -> Floats:
    return scores.clip(-LARGEST_SCORE, LARGEST_SCORE)
