"""The report's plots: alerts, precision, score trajectories and time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from erisk_bot.formats.text import clipped, one_line
from erisk_bot.report.campaigns import CampaignSummary
from erisk_bot.report.drawing import DOT_AT_END, Plot, colour, delay_axis, legend, pen, plain_ticks
from erisk_bot.report.results import RunResult
from erisk_runs.core.folds import NO_ALERT
from erisk_runs.evaluation.metrics import decision_metrics
from erisk_runs.support.arrays import Bools, Floats, Ints

# What a run had achieved by each deadline, from its delays cut off there (deadlines x users).
Curve = Callable[[Ints], Floats | Ints]
PANELS_IN_A_ROW = 3
LARGEST_SCORE = 1e100  # beyond this, an axis's arithmetic may overflow
RED, GREY = "#c0392b", "#44546e"


def plots_of(campaigns: Sequence[CampaignSummary], results: Sequence[RunResult]) -> list[Plot]:
    if results[0].positive is None:
        return [_alerts_so_far(results), _trajectories(results), _timing(campaigns)]
    return [_alerts(results), _precision(results), _trajectories(results), _timing(campaigns)]


def _alerts_so_far(results: Sequence[RunResult]) -> Plot:
    curves: dict[str, Curve] = {"Users alerted on": lambda delays: (delays > 0).sum(-1)}
    caption = "How many users each run had alerted on by each delay."
    return Plot("alerts", "Alerts over time", caption, 2.6, partial(_steps, results, curves))


def _alerts(results: Sequence[RunResult]) -> Plot:
    positive = np.asarray(results[0].positive)
    curves: dict[str, Curve] = {
        f"True alerts, of {positive.sum():,} positive users": (
            lambda delays: (delays[:, positive] > 0).sum(-1)
        ),
        f"False alerts, of {(~positive).sum():,} controls": (
            lambda delays: (delays[:, ~positive] > 0).sum(-1)
        ),
    }
    caption = "The alerts that each run had raised by each delay."
    return Plot("alerts", "Alerts over time", caption, 2.6, partial(_steps, results, curves))


def _precision(results: Sequence[RunResult]) -> Plot:
    positive = np.asarray(results[0].positive)

    def measured(metric: str, delays: Ints) -> Floats:
        return np.where((delays > 0).any(-1), decision_metrics(delays, positive)[metric], np.nan)

    curves: dict[str, Curve] = {
        "Precision": partial(measured, "precision"),
        "F1": partial(measured, "f1"),
    }
    caption = "What each run would have scored, had it raised no alert after each delay."
    draw = partial(_steps, results, curves, top=1.04)
    return Plot("precision", "Precision against delay", caption, 2.6, draw)


def _steps(
    results: Sequence[RunResult], curves: dict[str, Curve], figure: Figure, top: float | None = None
) -> None:
    panels = figure.subplots(1, len(curves), squeeze=False)[0]
    for axes, (title, curve) in zip(panels, curves.items(), strict=True):
        for result in results:
            delays, ends = result.delays, result.campaign.numbers[[0, -1]] + 1
            deadlines = np.union1d(delays[delays > 0], ends)
            heights = curve(np.where(delays <= deadlines[:, None], delays, NO_ALERT))
            style = pen(result.place, len(results)) | DOT_AT_END
            axes.step(deadlines, heights, where="post", **style)
        delay_axis(axes, results, (1, 3))
        axes.set_title(title)
        axes.set_ylim(0, top or max(axes.get_ylim()[1], 1))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=not top, steps=[1, 2, 5, 10]))
    legend(figure, panels[0].lines, [result.label for result in results])


def _timing(campaigns: Sequence[CampaignSummary]) -> Plot:
    def draw(figure: Figure) -> None:
        dots: Any = {"markersize": 4, "markeredgewidth": 0, "alpha": 0.7}
        deciding, whole = figure.subplots(1, 2, sharex=True, sharey=True)
        for place, campaign in enumerate(campaigns):
            for axes, seconds in ((deciding, campaign.deciding), (whole, campaign.cycles)):
                seconds = np.maximum(seconds, 1e-5)  # a clock can be set back
                axes.plot(campaign.numbers, seconds, ".", color=colour(place), **dots)
        for axes, title in ((deciding, "Deciding"), (whole, "The whole round")):
            axes.set(title=title, xlabel="round", yscale="log")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        low, high = deciding.get_ylim()
        deciding.set(ylabel="seconds", ylim=(low / 2, high * 2))
        plain_ticks(deciding.yaxis, (1, 2, 5) if high < 100 * low else (1,))
        if len(campaigns) > 1:
            legend(figure, deciding.lines, [one_line(campaign.name) for campaign in campaigns])

    caption = (
        "Deciding lasts from a round's arrival until all runs have answered. The whole round "
        "lasts until the next one arrives, so it includes the journal and any server."
    )
    return Plot("timing", "Time per round", caption, 2.4, draw)


def _trajectories(results: Sequence[RunResult]) -> Plot:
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


def _group(axes: Axes, result: RunResult, members: Bools, shade: str) -> Artist:
    campaign, run = result.campaign, result.index
    alerts = campaign.record.delays[run]
    alerted = np.flatnonzero(members & (alerts > 0))
    heights = _bounded(np.array([campaign.alert_scores[run, user] for user in alerted.tolist()]))
    axes.scatter(alerts[alerted], heights, s=7, color=shade, alpha=0.7, linewidths=0, zorder=3)

    delays = np.array(list(campaign.snapshots)) + 1
    scores = [table[run, members[: table.shape[1]]] for table in campaign.snapshots.values()]
    lowest, low, median, high, highest = np.array([_percentiles(s) for s in scores]).T
    axes.fill_between(delays, lowest, highest, color=shade, alpha=0.08, linewidth=0)
    axes.fill_between(delays, low, high, color=shade, alpha=0.16, linewidth=0)
    return axes.plot(delays, median, color=shade, **DOT_AT_END)[0]


def _percentiles(scores: Floats) -> Floats:
    if not len(scores):
        return np.full(5, np.nan)
    return np.percentile(_bounded(scores), [5, 25, 50, 75, 95])


def _bounded(scores: Floats) -> Floats:
    return scores.clip(-LARGEST_SCORE, LARGEST_SCORE)
