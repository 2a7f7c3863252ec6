"""`evaluate`, `report`, `explain`, `export`, and a journal as a corpus."""

import csv
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from pyarrow import parquet

import erisk_migrations
from erisk_bot import api
from erisk_bot.corpus import read_corpus
from erisk_bot.journal import schema
from erisk_bot.journal.database import connect
from erisk_runs.core.stage import Reason
from erisk_runs.own.stage import OwnStage
from tests.runs.support import one_run, user
from tests.support import answers_in, make_users

JOURNAL = Path("campaign.db")
PLAY = "replay test.jsonl --journal campaign.db --runs"


def test_evaluate_takes_a_truth_file_or_a_corpus(cli):
    replayed = cli.json(f"{PLAY} gloom.toml")
    assert cli.json("evaluate truth.txt") == cli.json("evaluate test.jsonl") == replayed
    (shifted,) = cli.json("evaluate truth.txt --offset 1")["runs"]
    assert shifted["latency"] == replayed["runs"][0]["latency"] + 1


def test_evaluate_says_when_the_truth_has_more_users(cli):
    assert "never met" not in cli(f"{PLAY} gloom.toml --users 9").err
    assert "never met 3 users" in cli("evaluate truth.txt").err


def test_report_joins_journals_and_needs_no_truth(cli):
    cli(f"{PLAY} gloom.toml")
    cli("replay test.jsonl --runs gloom.toml --set count.word=tea")
    cli("report --csv tables.csv")
    cli("report --journal campaign.db --journal replay.db --csv tables.csv -o out/page.html")
    rows = csv.DictReader(Path("tables.csv").read_text().splitlines())
    assert {row["run"] for row in rows} == {"campaign: gloom", "replay: gloom"}
    assert "Without the truth" in Path("out/page.html").read_text(encoding="utf-8")


def test_explain_shows_the_alert_the_writing_and_its_words(cli, users):
    cli(f"{PLAY} gloom.toml")
    first = next(w for w in users[0].writings if w.text.count("gloom") >= 2)
    count, out = first.text.count("gloom"), cli("explain subject00 --top 1").out
    assert f"gloom: alert in round {first.number}; policy threshold, threshold 2.000" in out
    assert (
        f"round {first.number}, score {count}.000: {first.text}\n      words: gloom +{count}" in out
    )
    assert "gloom: no alert" in cli("explain subject01").out


def test_explain_asks_the_models_that_played_for_their_heaviest_words(cli):
    cli("train train.jsonl --runs words.toml")
    cli("replay test.jsonl --journal campaign.db")
    cli("train train.jsonl --runs gloom.toml")
    assert re.search(r"^words: .*words: gloom \+", cli("explain subject00").out, re.DOTALL)


def test_explain_shows_only_the_nearest_of_many_neighbours(cli, monkeypatch):
    neighbours = [Reason("neighbour", f"number\n{n}", n) for n in range(40)]
    monkeypatch.setattr(OwnStage, "explain", lambda *_: neighbours)
    cli(f"{PLAY} gloom.toml")
    assert "neighbour (4.00): number 4\n      and 35 more" in cli("explain subject00").out


def test_an_explanations_signal_crosses_the_threshold_at_the_alert(cli, users):
    cli(f"{PLAY} runs.toml")
    alerts = []
    for found in (found for someone in users[:4] for found in api.explain(someone.nick)):
        crossings = (m.writing.number for m in found.moments if m.signal >= found.threshold)
        assert next(crossings, None) == found.alert_round
        alerts.append(found.alert_round)
    assert None in alerts
    assert any(alerts)


def test_explain_takes_a_skipped_writing_and_a_policy_of_ones_own():
    runs = one_run(lambda scores: [score > 1 for score in scores])
    api.replay([user("a", [1, "oops", 2], 1), user("b", [0, 0, 0])], runs, journal=JOURNAL)
    (found,) = api.explain("a", runs)
    assert (found.threshold, found.alert_round) == (None, 2)
    assert [moment.score for moment in found.moments] == [1, 2]


@pytest.mark.parametrize("name", ["answers.csv", "answers.parquet"])
def test_export_holds_every_answer(cli, name):
    cli(f"{PLAY} runs.toml")
    cli(f"export {name}")
    if name.endswith(".csv"):
        lines = Path(name).read_text().splitlines()
        rows = list(csv.DictReader(lines, quoting=csv.QUOTE_NONNUMERIC))
    else:
        rows = parquet.read_table(name).to_pylist()
    assert rows == [
        {"round": number, "run": f"r{run}", **row}
        for (number, run), answer in answers_in(JOURNAL).items()
        for row in answer
    ]


def test_an_exported_name_is_no_formula():
    api.replay([user("=1+1", [1], 1), user("b", [0])], one_run(), journal=JOURNAL)
    api.export("answers.csv")
    assert '"\'=1+1"' in Path("answers.csv").read_text()


def test_a_journal_is_a_corpus(cli, users):
    played = cli.json(f"{PLAY} runs.toml")
    assert read_corpus([JOURNAL], truth=Path("truth.txt")).users == users
    assert cli.json("inspect campaign.db")["unlabelled"] == 12
    assert cli.json("replay campaign.db --truth truth.txt --runs runs.toml") == played
    assert "--truth" in cli.refusal("train campaign.db --runs words.toml")
    cli("train campaign.db --truth truth.txt --runs words.toml")
    assert "trained on 12 of these" in cli("replay test.jsonl").err


def test_a_journal_keeps_threads():
    users = make_users(threads=True)
    api.replay(users, one_run(scorer=lambda writings: [0] * len(writings)), journal=JOURNAL)
    assert [u.writings for u in read_corpus([JOURNAL]).users] == [u.writings for u in users]


def test_the_schema_is_what_the_migrations_leave():
    scripts = ScriptDirectory(str(Path(erisk_migrations.__file__).parent))
    assert scripts.get_heads() == [erisk_migrations.HEAD]
    with connect(JOURNAL, write=True) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_newer_journal_is_refused(cli):
    cli(f"{PLAY} gloom.toml")
    with closing(sqlite3.connect(JOURNAL)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '999'")
    assert "a newer erisk-bot wrote" in cli.refusal("evaluate truth.txt")


def test_a_truth_in_words(cli):
    replayed = cli.json("replay test.jsonl --runs gloom.toml")
    Path("words.txt").write_text(
        Path("truth.txt").read_text().replace(" 1", " ill").replace(" 0", " well")
    )
    assert cli.json("evaluate words.txt --positive ill --journal replay.db") == replayed
