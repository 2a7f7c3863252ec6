"""Commands that read a journal."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from erisk_bot.cli import show
from erisk_bot.cli.options import (
    RANKS_AT,
    Columns,
    Journal,
    Json,
    Offset,
    Positive,
    RanksAt,
    labelling,
    numbers,
)
from erisk_bot.conventions import JOURNAL, REPORT


def evaluate(
    truth: Annotated[Path, Argument(help="A truth file or a corpus.")],
    journal: Journal = JOURNAL,
    offset: Offset = 0,
    ranks_at: RanksAt = RANKS_AT,
    columns: Columns = None,
    positive: Positive = None,
    json: Json = False,
) -> None:
    """Print a journal's official metrics."""
    from erisk_bot import api

    how = labelling(columns, positive)
    show.metrics(
        api.evaluate(truth, journal, offset=offset, ranks_at=numbers(ranks_at), **how), json
    )


def report(
    truth: Annotated[Path | None, Argument(help="A truth file or a corpus.")] = None,
    journal: Annotated[
        list[Path] | None, Option(help="May be repeated.  [default: campaign.db]")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", help="The page.")] = REPORT,
    latex: Annotated[Path | None, Option(help="Also write the tables as LaTeX.")] = None,
    csv: Annotated[Path | None, Option(help="Also write the tables as CSV.")] = None,
    pdf: Annotated[Path | None, Option(help="Also save the plots, in this folder.")] = None,
    with_writings: Annotated[
        bool, Option("--with-writings", help="Quote writings; then do not pass the page on.")
    ] = False,
    offset: Offset = 0,
    ranks_at: RanksAt = RANKS_AT,
    columns: Columns = None,
    positive: Positive = None,
) -> None:
    """Write one HTML page of tables and plots."""
    from erisk_bot import api

    written = api.report(
        truth,
        journal or [JOURNAL],
        html=out,
        latex=latex,
        csv=csv,
        pdf=pdf,
        with_writings=with_writings,
        offset=offset,
        ranks_at=numbers(ranks_at),
        **labelling(columns, positive),
    )
    print(*written, sep="\n")


def export(
    out: Annotated[Path, Argument(help="A .csv or .parquet file.")], journal: Journal = JOURNAL
) -> None:
    """Write every round's scores and decisions as a table."""
    from erisk_bot import api

    api.export(out, journal)
