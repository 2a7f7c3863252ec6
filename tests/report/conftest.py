import numpy as np
import pytest

from erisk_bot.journal.writer import Journal
from erisk_bot.report import write_report
from erisk_runs import Writing
from erisk_runs.core.engine import Answers, Outcome

ENTRY = {
    "models": "models/20260101-120000",
    "file": None,
    "description": {"run": [{"name": "early", "scorer": "words", "policy": {"threshold": 0.25}}]},
    "fingerprints": {"early/threshold": "f1e2d3 words"},
    "libraries": {"numpy": "2.9.9"},
    "server": None,
}


def write_journal(path, alerts, nicks="abcdef", rounds=4, skips=(), text="private", **entry):
    """`alerts` has each run's delay by nick. A user's score is 1 from the alert on."""
    delays = np.array([[run.get(nick, np.inf) for nick in nicks] for run in alerts.values()])
    facts = {"entry": ENTRY | {"runs": list(alerts)} | entry}
    with Journal.for_replay(path) as journal:
        for number in range(rounds):
            writings = [Writing(nick, number, text=f"{text} {nick}{number}") for nick in nicks]
            answers = Answers(list(nicks), delays <= number + 1, 1.0 * (delays <= number + 1))
            outcome = Outcome(writings, answers, {}, [] if number else list(skips))
            journal.commit_round(number, outcome, 1_800_000_000 + 10 * number, facts)
    return path


@pytest.fixture(scope="session")
def make_journal():
    return write_journal


@pytest.fixture(scope="session")
def truth():
    return {"a": 1, "b": 1, "c": 1, "d": 0, "e": 0, "f": 0}


@pytest.fixture(scope="session")
def journal(tmp_path_factory):
    alerts = {"early": {"a": 1, "b": 1, "c": 3, "d": 2}, "late": {"b": 4}, "silent": {}}
    return write_journal(tmp_path_factory.mktemp("journal") / "replay.db", alerts)


@pytest.fixture(scope="session")
def report(journal, truth, tmp_path_factory):
    """The folder of a report in every format."""
    return write_everything(journal, truth, tmp_path_factory.mktemp("report"), ranks_at=(1, 4, 9))


@pytest.fixture(scope="session")
def odd_names():
    return [
        "<script>document.title='run'</script>",
        r"_a $\nothing{$ & 5% #1 ~^",
        '=1+1;"x"\x07',
        "[1]--*|`\\input{x}",
    ]


@pytest.fixture(scope="session")
def odd_report(odd_names, tmp_path_factory):
    """The folder of a report whose runs, users and writings all look like markup."""
    folder, nick = tmp_path_factory.mktemp("odd"), "<img src=x onerror=alert(1)>"
    alerts = {name: {nick: 1} for name in odd_names}
    journal = write_journal(folder / "odd.db", alerts, [nick, "z"], text="</blockquote>{{ 7*7 }}")
    return write_everything(journal, {nick: 1, "z": 0}, folder, with_writings=True)


def write_everything(journal, truth, folder, **options):
    paths = {kind: folder / f"report.{kind}" for kind in ("html", "csv")}
    paths |= {"latex": folder / "report.tex", "pdf": folder / "plots"}
    assert all(path.is_file() for path in write_report([journal], truth, **paths, **options))
    return folder
