"""The command for the mock server."""

import time
from typing import Annotated

from typer import Option

from erisk_bot.cli.options import Columns, Corpora, Positive, SameUsers, Truth, reading
from erisk_bot.mock.behaviour import Advance, Behaviour, Duplicates, Mishap, Success


def serve(
    corpus: Corpora,
    port: Annotated[int, Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any.")] = 8000,
    feed: Annotated[str | None, Option(help="Serve only writings or only discussions.")] = None,
    run_count: Annotated[
        int | None, Option("--runs", help="How many runs must answer, instead of ERISK_RUNS.")
    ] = None,
    advance: Annotated[Advance, Option(help="When a round ends.")] = Behaviour.advance,
    duplicates: Annotated[Duplicates, Option(help="A run's second answer.")] = Behaviour.duplicates,
    success: Annotated[Success, Option(help="The reply to a stored answer.")] = Behaviour.success,
    first_round: Annotated[int, Option(min=0)] = 0,
    late_users: Annotated[float, Option(min=0, max=1, help="The share who appear late.")] = 0,
    faults: Annotated[float, Option(min=0, max=1, help="The share of requests that fail.")] = 0,
    fault: Annotated[
        list[Mishap] | None, Option(help="Only these; by default all but late-store.")
    ] = None,
    lag_seconds: Annotated[float, Option(min=0)] = Behaviour.lag_seconds,
    slow_seconds: Annotated[float, Option(min=0)] = Behaviour.slow_seconds,
    outage_seconds: Annotated[float, Option(min=0)] = Behaviour.outage_seconds,
    busy_seconds: Annotated[float, Option(min=0)] = Behaviour.busy_seconds,
    seed: Annotated[int, Option(help="Of the faults and the late users.")] = 0,
    truth: Truth = None,
    columns: Columns = None,
    positive: Positive = None,
    same_users: SameUsers = False,
) -> None:
    """Serve a corpus as the eRisk server would, with faults on request.

    It takes any token and serves both feeds, unless ERISK_TOKEN or ERISK_FEED is set, in .env too.
    """
    from erisk_bot import logs
    from erisk_bot.api.sources import corpus_of
    from erisk_bot.mock.server import MockServer, listen
    from erisk_bot.settings import MockSettings, read_settings
    from erisk_runs.support.heap import rare_collections

    logs.configure()
    settings = read_settings(MockSettings, feed=feed, runs=run_count)
    behaviour = Behaviour(
        runs=settings.runs,
        token=settings.token.get_secret_value() if settings.token else None,
        feed=settings.feed,
        advance=advance,
        duplicates=duplicates,
        success=success,
        first_round=first_round,
        late_users=late_users,
        fault_rate=faults or (0.05 if fault else 0),
        mishaps=tuple(fault or Behaviour.mishaps),
        lag_seconds=lag_seconds,
        slow_seconds=slow_seconds,
        outage_seconds=outage_seconds,
        busy_seconds=busy_seconds,
        seed=seed,
    )
    with listen(port) as listener, rare_collections():
        users = corpus_of(corpus, **reading(truth, columns, positive, same_users)).users
        with MockServer(users, behaviour, listener) as server:
            print(f"serving {behaviour.runs} runs at {server.url}; Ctrl-C stops", flush=True)
            while True:
                time.sleep(1)
