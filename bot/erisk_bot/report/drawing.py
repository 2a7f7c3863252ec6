"""How plots look, and how they become SVG and PDF."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any, Literal

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from erisk_bot.formats.text import clipped
from erisk_bot.report.results import RunResult

WIDTH = 10.0  # inches
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b05fa0", "#e69f00", "#3b4252", "#56b4e9")
DASHES = ("-", "--", ":", "-.")
LONGEST_LABEL = 40
DOT_AT_END: dict[str, Any] = {"marker": "o", "markersize": 3.5, "markevery": [-1]}

_STYLE: Any = {
    "text.parse_math": False,  # a run's name may hold dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "erisk-bot",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8c0cc",
    "axes.labelcolor": "#566173",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff3",
    "text.color": "#1b2433",
    "xtick.color": "#566173",
    "ytick.color": "#566173",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.7,
    "legend.frameon": False,
    "legend.markerscale": 1.6,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.06,
}
_NO_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    height: float  # inches
    draw: Callable[[Figure], None]

    def render(self, kind: Literal["svg", "pdf"]) -> bytes:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure, image = Figure((WIDTH, self.height), layout="constrained"), BytesIO()
            self.draw(figure)
            figure.savefig(image, format=kind, metadata=_NO_DATES[kind])
        return image.getvalue()


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def pen(place: int, count: int) -> dict[str, Any]:
    """A run's line. Later ones are thinner, so that runs which agree can all be seen.

    Dashes tell runs apart once the colours are used up.
    """
    return {
        "color": colour(place),
        "linewidth": 0.6 + 2.6 * (count - place) / max(count, 2),
        "linestyle": DASHES[place // len(COLOURS) % len(DASHES)],
    }


def legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    labels = [clipped(label, LONGEST_LABEL) for label in labels]
    columns = 125 // (max(map(len, labels)) + 8)
    # Matplotlib drops a label that begins with an underscore, unless it is set afterwards.
    box = figure.legend(handles, ["-"] * len(labels), loc="outside lower center", ncols=columns)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)
    rows = -(-len(labels) // columns)
    figure.set_figheight(figure.get_figheight() + 0.2 * rows)


def delay_axis(axes: Axes, results: Sequence[RunResult], steps: Sequence[float] = (1,)) -> None:
    last = max(int(result.campaign.numbers[-1]) + 1 for result in results)
    axes.set(xscale="log", xlim=(0.93, max(last, 2) * 1.1), xlabel="delay (writings read)")
    plain_ticks(axes.xaxis, steps if last > 100 else (1, 2, 5))


def plain_ticks(axis: Axis, steps: Sequence[float] = (1,)) -> None:
    """Label a logarithmic axis 1, 10, 100, at these `steps` within each power of ten."""
    axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axis.set_minor_locator(NullLocator())
