"""`serve`, `check`, `run` and `status`."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_bot.cli.campaign import seconds
from erisk_bot.mock.behaviour import Behaviour, Mishap
from erisk_runs import InputError
from erisk_runs.presets import PRESETS
from tests.support import TOKEN, answers_in, events_in, finish, make_users, start_bot, stored_by

JOURNAL = Path("campaign.db")


def test_from_a_function_to_a_rehearsed_entry_and_a_latex_table(cli, monkeypatch):
    cli("tune train.jsonl --scorer gloom.py:score --policy window")
    serving = start_bot("serve", "test.jsonl", "--port", 0, "--fault", "lost-reply")
    try:
        url = re.search(r"http://[\d.:]+", serving.stdout.readline())[0]
        monkeypatch.setenv("ERISK_TOKEN", TOKEN)
        monkeypatch.setenv("ERISK_BACKOFF_SECONDS", "0.001")
        cli(f"run --runs tuned.toml --url {url}")
    finally:
        serving.terminate()
    assert "Traceback" not in finish(serving)[2]
    result = cli.json("evaluate truth.txt")
    assert result == cli.json("replay test.jsonl --runs tuned.toml")
    assert cli("report truth.txt --latex tables.tex").out.split() == ["report.html", "tables.tex"]
    assert f"{result['runs'][0]['erde5']:.3f}" in Path("tables.tex").read_text()


def test_check_measures_a_round_and_leaves_no_trace(cli, server):
    out = cli("check --runs gloom.toml").out
    topics = [line.split()[0] for line in out.splitlines()]
    assert topics == ["settings", "journal", "server", "round", "runs", "disk", "forecast"]
    assert "round 0, 12 writings" in out
    assert "for 6 rounds" in out
    assert not server.campaign.stored
    assert not JOURNAL.exists()


def test_check_takes_up_a_begun_campaign_without_moving_it(cli, server):
    cli("run --runs gloom.toml --max-rounds 2", code=3)
    before = JOURNAL.read_bytes(), stored_by(server)
    assert "is at round 1" in cli("check").out
    assert (JOURNAL.read_bytes(), stored_by(server)) == before
    assert "the journal is new" in cli.refusal("check --runs gloom.toml --journal other.db")


def test_check_finds_what_would_stop_a_run(cli, server, monkeypatch):
    assert "there are 5 runs, but ERISK_RUNS is 1" in cli.refusal("check --runs runs.toml")
    assert "must be str, not int" in cli.refusal("check --runs gloom.toml --set count.word=3")
    usage = shutil.disk_usage(".")._replace(free=10)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "GB free, but" in cli.refusal("check --runs gloom.toml")
    monkeypatch.setenv("ERISK_TOKEN", "a-wrong-token")
    assert "refuses the token" in cli.refusal("check --runs gloom.toml")


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("https_proxy", "ftp://me:private@127.0.0.1:1"),
        ("https_proxy", "http://me:private@127.0.0.1:99999"),
        ("all_proxy", "socks5://me:private@127.0.0.1:1"),
        ("SSL_CERT_FILE", "gone.pem"),
        ("SSL_CERT_FILE", "truth.txt"),
        ("SSL_CERT_DIR", "gone"),
    ],
)
def test_a_network_setting_that_cannot_work_is_named(command, name, value, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    for variable in {name: value, "no_proxy": "other.invalid", "ERISK_TOKEN": TOKEN}.items():
        monkeypatch.setenv(*variable)
    message = cli.refusal(f"{command} --runs runs.toml --url https://erisk.invalid")
    assert name.upper() in message
    assert "private" not in message


def test_check_refuses_what_run_refuses_of_feeds_and_formats(cli, server):
    api.train(make_users(threads=True), "gloom.toml")
    assert "ERISK_FEED is not set" in cli.refusal("check")
    server.faults.behaviour = Behaviour(fault_rate=1, mishaps=(Mishap.RENAMED,))
    assert "no item has 'body'" in cli.refusal("check --feed discussions")


def test_check_offline_needs_no_settings(cli):
    assert "gloom pass the common checks" in cli("check --offline --runs gloom.toml").out
    assert "TypeError" in cli.refusal("check --offline --runs gloom.toml --set count.word=3")


def test_set_is_recorded_for_the_rest_of_the_campaign(cli, server):
    cli("run --runs gloom.toml --set count.word=tea --max-rounds 1", code=3)
    cli("run --runs gloom.toml --max-rounds 1", code=3)
    assert "have changed" in cli.refusal("run --set count.word=rain")
    cli("run --set count.batch=2 --max-rounds 1", code=3)  # it moves no score
    cli("run")
    assert [event["changes"] for event in events_in(JOURNAL, "change")] == [["count.batch"]]
    cli("replay test.jsonl --runs gloom.toml --set count.word=tea")
    assert stored_by(server) == answers_in(Path("replay.db"))


def test_a_preset_is_found_again_wherever_it_is_installed(cli, server, monkeypatch):
    monkeypatch.setitem(PRESETS, "gloomy", Path("gloom.toml"))
    cli("run --runs gloomy --max-rounds 1", code=3)
    monkeypatch.setitem(PRESETS, "gloomy", Path("gloom.toml").rename("elsewhere.toml"))
    cli("run")
    assert server.campaign.finished


def test_a_file_that_names_models_resumes_with_the_version_that_it_began_with(cli, server):
    run = 'name = "r"\nscorer = "words"\npolicy = { kind = "threshold", threshold = 0 }'
    Path("mine.toml").write_text(f'models = "models"\n[[run]]\n{run}')
    cli("train train.jsonl --runs words.toml")
    cli("replay test.jsonl --runs mine.toml")
    cli("run --runs mine.toml --max-rounds 2", code=3)
    cli("train test.jsonl --runs words.toml")
    cli("run --runs mine.toml")
    assert stored_by(server) == answers_in(Path("replay.db"))


def test_status_of_a_stopped_and_a_finished_campaign(cli, server):
    cli("run --runs gloom.toml --max-rounds 2", code=3)
    stopped = json.loads(cli("status --json", code=1).out)
    assert (stopped["state"], stopped["round"], stopped["expected_rounds"]) == ("stopped", 1, 6)
    cli("run")
    alerts = sum(row["decision"] for row in stored_by(server)[5, 0])
    out = cli("status").out
    assert re.search(rf"state +finished.*alerts +gloom {alerts}\n.*left +0:00:00", out, re.DOTALL)


def test_times():
    spelt = {"90": 90, "45m": 2700, "1.5H": 5400, "3h30m": 12600, "1-03:30:00": 99000}
    assert {text: seconds(text) for text in spelt} == spelt
    for text in "", "3h30", "3:30", "-5", "soon":
        with pytest.raises(InputError, match="--max-time takes"):
            seconds(text)
