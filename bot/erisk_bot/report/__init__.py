"""Journals and the truth in; a web page, LaTeX, CSV and PDF plots out."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from erisk_bot.report.campaigns import read_campaigns
from erisk_bot.report.destinations import save
from erisk_bot.report.latex import as_latex
from erisk_bot.report.results import results_of
from erisk_bot.report.tables import as_csv, tables_of
from erisk_runs import RANKS_AT

__all__ = ["write_report"]


def write_report(
    journals: Sequence[Path],
    truth: Mapping[str, int] | None,
    *,
    html: Path,
    latex: Path | None = None,
    csv: Path | None = None,
    pdf: Path | None = None,
    with_writings: bool = False,
    offset: int = 0,
    ranks_at: Sequence[int] = RANKS_AT,
) -> list[Path]:
    """Write the page and whatever else is named, and return the files. `pdf` is a folder."""
    from erisk_bot.report.page import as_html  # late, as they load matplotlib
    from erisk_bot.report.plots import plots_of

    campaigns = read_campaigns(journals, ranks_at, with_writings)
    results = results_of(campaigns, truth, offset)
    tables, plots = tables_of(results, offset), plots_of(campaigns, results)
    files = [(html, as_html(campaigns, results, tables, plots, with_writings).encode())]
    if latex:
        files.append((latex, as_latex(tables).encode()))
    if csv:
        files.append((csv, as_csv(tables).encode()))
    if pdf:
        files += [(pdf / f"{plot.name}.pdf", plot.render("pdf")) for plot in plots]
    save(files, private=html if with_writings else None)
    return [path for path, _ in files]
