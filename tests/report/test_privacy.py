import os

import pytest

from erisk_bot import logs
from erisk_bot.campaign.entry import _server
from erisk_bot.journal.writer import Journal
from erisk_bot.report import write_report
from erisk_bot.report.campaigns import read_campaigns
from erisk_bot.report.page import quotes
from erisk_bot.report.redaction import Redactor
from erisk_bot.report.results import results_of
from erisk_bot.settings import Settings
from erisk_runs.core.engine import Skip


def test_a_running_campaigns_page_has_its_record_and_no_secret(tmp_path, make_journal):
    server = {"url": "https://lab.test", "feed": "writings", "token": "d1gest", "salt": "s4lt"}
    stage = {"url": "http://me:hunter2@llm.test/v1", "api_key": "k3y-value", "model": "tiny"}
    path = make_journal(
        tmp_path / "campaign.db",
        {"R0": {"a": 1}},
        skips=[Skip("b", "llm", "cannot read 'private b0'")],
        server=server,
        description={"stage": {"llm": stage}},
    )
    with Journal.for_campaign(path) as bot:
        bot.note("change", 2, changes=["llm"], before=bot.entry)
        bot.note("alarm", 2, message="llm fails on 'private c2'")
        (page,) = write_report([path], None, html=tmp_path / "report.html")
    html = page.read_text(encoding="utf-8")
    for shown in (
        "has not finished",
        "https://lab.test",
        "20260101-120000",
        "http://HIDDEN@llm.test/v1",
        "f1e2d3",
        "2.9.9",
        "Changed after round 2: llm",
        "b in round 0",
    ):
        assert shown in html
    for secret in ("d1gest", "s4lt", "hunter2", "k3y-value", "private"):
        assert secret not in html


def test_writings_are_those_at_the_alerts(journal, truth):
    results = results_of(read_campaigns([journal], (1,), with_writings=True), truth, 0)
    assert [(writing.text, [run.name for run in runs]) for writing, runs in quotes(results)] == [
        ("private a0", ["early"]),
        ("private b0", ["early"]),
        ("private b3", ["late"]),
        ("private c2", ["early"]),
        ("private d1", ["early"]),
    ]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_page_with_writings_is_for_its_owner_alone(odd_report):
    assert (odd_report / "report.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "settings",
    [
        {"apiKey": "s3cr3t"},
        {"env": {"HF_TOKEN": "s3cr3t"}},
        {"headers": {"Authorization": "s3cr3t"}},
        {"url": "https://me:p@s3cr3t@llm.test/v1"},
        {"url": "https://llm.test/v1?sig=s3cr3t"},
        {"command": ["python", "score.py", "--api-key", "s3cr3t"]},
        {"command": ["python", "score.py", "--api-key=s3cr3t"]},
        {"command": "python score.py --password s3cr3t"},
        {"api_keys": ["a", "s3cr3t"]},
        {"Credentials": {"llm": [{"value": "s3cr3t"}]}},
        {"tokens": {"s3cr3t": 1}},
        {"openaiKey2": "s3cr3t"},
        {"key_for_backup": "s3cr3t"},
        {"command": ["score", "--api-keys", "a", "s3cr3t"]},
        {"headers": ["X-Api-Key: s3cr3t"]},
        {"options": '{"api_keys": ["a", "s3cr3t"]}'},
        {"pairs": [["Accept", "json"], ["Authorization", "Basic s3cr3t"]]},
        {"command": ["curl", "-u", "me:s3cr3t"]},
        {"command": "curl --user me:s3cr3t"},
        {"tell": "https://hooks.chat.test/services/T0/s3cr3t"},
        {"tell": "https://chat.test/api/webhooks/1/s3cr3t"},
        {"account": "sk-s3cr3t" + "x" * 20},
    ],
)
def test_secrets_are_hidden(settings):
    assert "s3cr3t" not in str(Redactor().runs_file(settings))


def test_ordinary_settings_are_kept():
    settings = {
        "stage": {"tokens": {"kind": "tokens", "tokenizer": "bert", "max_tokens": 5}},
        "run": [{"tokens": "tokens", "author": "me", "use_auth": False}],
        "keywords": ["key", "secret"],
        "api_key_env": "OPENAI_API_KEY",
        "command": ["python", "--verbose", "-u", "score.py", 3],
        "url": "http://localhost:8000/v1",
    }
    assert Redactor().runs_file(settings | {"unset": None}) == settings


def test_a_number_may_be_a_password():
    assert Redactor().runs_file({"password": 271828}) == {"password": "HIDDEN"}


@pytest.mark.parametrize("known_from", ["environment", "dotenv", "logs", "digest", "old digest"])
def test_the_token_is_hidden_under_any_key(tmp_path, make_journal, monkeypatch, known_from):
    token = f"zq+{known_from.replace(' ', '')}/w7"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ERISK_TOKEN", token if known_from == "environment" else "another")
    monkeypatch.setattr(logs, "_secrets", set())
    if known_from == "dotenv":
        (tmp_path / ".env").write_text(f'ERISK_TOKEN="{token}"')
    if known_from == "logs":
        logs.hide(token)
    recorded = _server(Settings.only(url="https://lab.test", token=token), "salt")
    stage = {"team": token, "command": f"score --as={token} -v", token: 1, "model": "tiny"}
    server = recorded if known_from == "digest" else None
    path = make_journal(
        tmp_path / "c.db", {"R0": {}}, server=server, description={"stage": {"s": stage}}
    )
    if known_from == "old digest":
        with Journal.for_campaign(path) as bot:
            bot.note("move", 2, changes=["ERISK_TOKEN"], before=bot.entry | {"server": recorded})
    (page,) = write_report([path], None, html=tmp_path / "report.html")
    html = page.read_text(encoding="utf-8")
    assert "tiny" in html and "score --as=" in html
    assert "zq+" not in html
