from pathlib import Path

import pytest
from structlog.testing import capture_logs

from erisk_bot.settings import Settings, read_settings
from erisk_runs import InputError

URL, TOKEN = "https://erisk.invalid/t1", "abc+def/12345"


def read(text="", encoding="utf-8", **options):
    Path(".env").write_text(f"ERISK_URL={URL}\nERISK_TOKEN={TOKEN}\n{text}", encoding=encoding)
    return read_settings(Settings, **options)


def test_defaults_and_a_token_that_never_prints():
    settings = read()
    assert (settings.feed, settings.runs, settings.backoff_seconds) == ("writings", 5, 1)
    assert settings.token.get_secret_value() == TOKEN
    assert TOKEN not in f"{settings} {settings!r} {settings.model_dump_json()}"


def test_options_outrank_the_environment_which_outranks_the_file(monkeypatch):
    assert read("ERISK_RUNS=1").runs == 1
    monkeypatch.setenv("ERISK_RUNS", "2")
    assert read("ERISK_RUNS=1", runs=None).runs == 2
    assert read("ERISK_RUNS=1", runs=3).runs == 3
    assert Settings.only(url=URL, token=TOKEN).runs == 5


def test_a_file_as_people_write_it():
    text = f"# ours\r\nexport erisk_feed = 'Discussions' # 2026\r\nERISK_RUNS=\r\nERISK_URL={URL}/ "
    settings = read(text, "utf-8-sig")
    assert (settings.url, settings.feed, settings.runs) == (URL, "discussions", 5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ERISK_URL=erisk.invalid", "ERISK_URL: must be an address that begins with https"),
        ("ERISK_URL=https://erisk.invalid:x", "ERISK_URL: Port"),
        ("ERISK_URL=http://erisk.invalid", "plain http.*--allow-http"),
        (f"ERISK_URL={URL}/getwritings/{TOKEN}", "ERISK_URL: must be the base URL alone"),
        (f"ERISK_URL={URL}/{TOKEN}", "ERISK_URL holds the token"),
        ("ERISK_FEED=threads", "ERISK_FEED: .*'writings' or 'discussions'"),
        ("ERISK_RUNS=five", "ERISK_RUNS: .*integer"),
        ("ERISK_BACKOFF_SECONDS=0", "ERISK_BACKOFF_SECONDS: .*greater than 0"),
    ],
)
def test_a_bad_setting_is_named_without_the_token(line, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(line)
    assert TOKEN not in str(refusal.value)


def test_a_misspelt_name_is_pointed_out():
    with capture_logs() as logs:
        read("ERISK_FEEDS=discussions\nERISK_CACHE=here\nHF_TOKEN=theirs")
    (warning,) = logs
    assert warning["event"] == ".env: ERISK_FEEDS is no setting; did you mean ERISK_FEED?"


def test_plain_http_is_for_loopback_or_on_request():
    for host in "localhost", "127.0.0.1:8000", "[::1]":
        assert read(f"ERISK_URL=http://{host}").on_loopback
    assert not read("ERISK_URL=http://erisk.invalid", allow_http=True).on_loopback


def test_a_file_from_powershell_is_named():
    with pytest.raises(InputError, match=r"\.env is not in UTF-8"):
        read(encoding="utf-16")
