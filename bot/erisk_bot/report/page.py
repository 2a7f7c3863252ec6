"""The report as one web page that needs no network and runs no script."""

from base64 import b64encode
from collections.abc import Iterator, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from erisk_bot.report.campaigns import Campaign
from erisk_bot.report.drawing import Plot, colour
from erisk_bot.report.provenance import duration, moment, provenance_of
from erisk_bot.report.results import Result
from erisk_bot.report.table import Table
from erisk_bot.report.users import quotes, user_rows
from erisk_bot.text import clipped, counted, printable


def as_html(
    campaigns: Sequence[Campaign],
    results: Sequence[Result],
    tables: Sequence[Table],
    plots: Sequence[Plot],
    with_writings: bool,
) -> str:
    environment = Environment(
        loader=PackageLoader("erisk_bot.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (clipped, colour, counted, duration, moment, image)
    environment.filters |= {function.__name__: function for function in filters}
    page = environment.get_template("page.html").render(
        campaigns=campaigns,
        results=results,
        labelled=results[0].positive is not None,
        positives=results[0].positives,
        notices=list(_notices(campaigns, results)),
        tables={table.name: table for table in tables},
        plots={plot.name: plot for plot in plots},
        users=user_rows(results),
        with_writings=with_writings,
        quotes=quotes(results),
        records=[provenance_of(campaign, with_writings) for campaign in campaigns],
    )
    return printable(page)


def image(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(plot.render('svg')).decode()}"


def _notices(campaigns: Sequence[Campaign], results: Sequence[Result]) -> Iterator[str]:
    """What a reader must know before trusting the numbers."""
    labelled = results[0].positive is not None
    if not labelled:
        yield "Without the truth there are no metrics: this is what the runs have done."
    for campaign in campaigns:
        name, events = campaign.name, campaign.events
        if campaign.caveat:
            yield campaign.caveat
        if labelled and (absent := len(results[0].nicks) - len(campaign.record.nicks)):
            yield (
                f"{name} never met {counted(absent, 'user')} of the truth. "
                "The positive among them count as missed."
            )
        if events["change"]:
            yield f"The runs of {name} were changed while it was played; see the record."
        if events["skip"]:
            yield f"A stage of {name} failed on some writings and skipped them; see the record."
    if labelled and len({frozenset(campaign.record.nicks) for campaign in campaigns}) > 1:
        yield "The journals cover different users. Only runs over the same users are paired."
    if len({len(campaign.numbers) for campaign in campaigns}) > 1:
        yield "The journals hold different numbers of rounds."
