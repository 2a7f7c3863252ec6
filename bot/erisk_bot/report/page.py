"""The report as one web page that needs no network and runs no script."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from erisk_bot.formats.text import clipped, counted, printable
from erisk_bot.report.campaigns import CampaignSummary
from erisk_bot.report.drawing import Plot, colour
from erisk_bot.report.provenance import duration, moment, provenance_of
from erisk_bot.report.results import RunResult
from erisk_bot.report.tables import Table
from erisk_runs import Writing


def as_html(
    campaigns: Sequence[CampaignSummary],
    results: Sequence[RunResult],
    tables: Sequence[Table],
    plots: Sequence[Plot],
    with_writings: bool,
) -> str:
    return rendered(
        "page.html",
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


def rendered(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("erisk_bot.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (clipped, colour, counted, duration, moment, image)
    environment.filters |= {function.__name__: function for function in filters}
    return printable(environment.get_template(template).render(**values))


def image(plot: Plot) -> str:
    return f"data:image/svg+xml;base64,{b64encode(plot.render('svg')).decode()}"


def _notices(campaigns: Sequence[CampaignSummary], results: Sequence[RunResult]) -> Iterator[str]:
    """What a reader must know before trusting the numbers."""
    labelled = results[0].positive is not None
    if not labelled:
        yield "Without the truth there are no metrics: this is what the runs have done."
    for campaign in campaigns:
        name, events = campaign.name, campaign.events
        yield from next(result for result in results if result.campaign is campaign).caveats
        if events["change"]:
            yield f"The runs of {name} were changed while it was played; see the record."
        if events["misfiled"]:
            yield f"The server may have filed answers of {name} under other rounds; see the record."
        if events["skip"]:
            yield f"A stage of {name} failed on some writings and skipped them; see the record."
    if labelled and len({frozenset(campaign.record.nicks) for campaign in campaigns}) > 1:
        yield "The journals cover different users. Only runs over the same users are paired."
    if len({len(campaign.numbers) for campaign in campaigns}) > 1:
        yield "The journals hold different numbers of rounds."


class Quote(NamedTuple):
    writing: Writing
    runs: list[RunResult]  # those that alerted at it


@dataclass(frozen=True)
class UserRow:
    nick: str
    positive: bool
    delays: list[int]  # for each run; positive only for an alert


def user_rows(results: Sequence[RunResult]) -> list[UserRow]:
    """Positive users, then the others that any run alerted on."""
    positives = results[0].positives
    delays = [dict(zip(r.nicks, r.delays.tolist(), strict=True)) for r in results]
    alerted = {nick for run in delays for nick, delay in run.items() if delay > 0}
    return [
        UserRow(nick, nick in positives, [run.get(nick, 0) for run in delays])
        for nick in [*sorted(positives), *sorted(alerted - positives)]
    ]


def quotes(results: Sequence[RunResult]) -> list[Quote]:
    """Each writing at which a run alerted, once however many did."""
    found: dict[Writing, list[RunResult]] = {}
    for result in results:
        delays = dict(zip(result.nicks, result.delays.tolist(), strict=True))
        for writing in result.campaign.at_alerts:
            if delays[writing.nick] == writing.number + 1:
                found.setdefault(writing, []).append(result)
    return [Quote(w, found[w]) for w in sorted(found, key=lambda w: (w.nick, w.number))]
