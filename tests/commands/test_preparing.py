"""`demo`, `inspect`, `train` and `replay`."""

import re
from pathlib import Path

from erisk_bot.journal.reader import JournalReader
from erisk_runs.presets import PRESETS
from erisk_runs.runs_file.models import read_record
from tests.support import answers_in, bot

REPLAY = "replay test.jsonl --runs gloom.toml"


def nicks_replayed():
    with JournalReader.open(Path("replay.db")) as journal:
        return journal.nicks()


def test_the_demo_keeps_to_its_folder_and_can_be_run_again(cli, tmp_path, server):
    Path("gloom.toml").write_text(Path("gloom.toml").read_text().replace("= 2", "= 1"))
    before = set(tmp_path.iterdir())
    line = "demo --runs gloom.toml --set count.word=sleep --set count.cache=true"
    assert "synthetic" in cli(line).out
    assert cli.json(line) == cli.json("evaluate erisk-demo/test --journal erisk-demo/campaign.db")
    assert {path.name for path in set(tmp_path.iterdir()) - before} == {"erisk-demo"}
    assert not server.campaign.stored  # the project's .env has no say


def test_the_demo_takes_a_folder_of_corpora(cli):
    assert cli.json("demo . --runs gloom.toml") == cli.json(REPLAY)


def test_inspect_counts_and_shows_no_writing(cli, users):
    out = cli("inspect test.jsonl").out
    assert re.search(r"^users +12\npositive +4\nnegative +8$", out, re.MULTILINE)
    assert re.search(r"median \d(\.5)?, max 6$", out, re.MULTILINE)
    assert "gloom" not in out
    summary = cli.json("inspect test.jsonl --export again.jsonl")
    assert summary["writings"] == sum(len(user.writings) for user in users)
    assert Path("again.jsonl").read_bytes() == Path("test.jsonl").read_bytes()


def test_trained_models_are_replayed_with_a_warning_on_their_own_users(cli):
    out = cli("train train.jsonl --runs words.toml --seed 3").out
    assert re.search(r"word +weight\n +gloom", out)
    assert "runs, on held-out users" in out
    assert read_record(Path("models", Path("models/current").read_text()))["seed"] == 3
    assert cli.json("replay test.jsonl")["runs"][0]["f1"] > 0.7
    assert "trained on" not in cli("replay test.jsonl").err
    assert "trained on 12 of these 12 users" in cli("replay train.jsonl").err


def test_a_failed_training_leaves_the_earlier_models_in_use(cli):
    cli("train train.jsonl --runs gloom.toml")
    before = cli.json("replay test.jsonl")
    assert "TypeError" in cli.refusal("train train.jsonl --runs gloom.toml --set count.word=3")
    assert cli.json("replay test.jsonl") == before


def test_replay_gives_the_metrics_of_its_scorer(cli, users):
    for word, option in ("gloom", ""), ("tea", "--set count.word=tea"):
        alerted = [u.label for u in users if any(w.text.count(word) >= 2 for w in u.writings)]
        (run,) = cli.json(f"{REPLAY} {option} --ranks-at 2,6")["runs"]
        assert (run["precision"], run["recall"]) == (sum(alerted) / len(alerted), sum(alerted) / 4)
        assert list(run["ranking"]) == ["2", "6"]


def test_a_run_that_never_alerts_shows_dashes(cli):
    assert re.search(r"0\.333 +- +- +0\.000", cli(f"{REPLAY} --set count.word=absent").out)


def test_a_sample_keeps_the_classes_shares_and_grows_by_adding(cli, users):
    (run,) = cli.json(f"{REPLAY} --users 6 --rounds 2 --set count.word=absent")["runs"]
    assert run["erde5"] == 2 / 6
    assert list(answers_in(Path("replay.db"))) == [(0, 0), (1, 0)]
    fewer = nicks_replayed()
    cli(f"{REPLAY} --users 9")
    assert set(fewer) < set(nicks_replayed())


def test_help_names_every_preset(cli):
    out = re.sub(r"-\s+", "-", cli("train --help").out)
    assert "default" in PRESETS
    assert all(name in out for name in PRESETS)


def test_help_and_status_load_no_heavy_library(cli):
    cli(REPLAY)
    for line in "--help", "status --journal replay.db":
        code, _, err = bot(*line.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
        loaded = {entry.split("|")[-1].strip() for entry in err.splitlines()}
        assert code == 0
        assert "typer" in loaded
        assert not loaded & {"numpy", "torch", "transformers", "sklearn", "sqlalchemy"}


def test_columns_words_and_users_that_tables_share(cli):
    Path("a.csv").write_text("nick,label,one,two\nann,Ill,x,\nann,Ill,,y\nbob,well,z,")
    Path("b.csv").write_text("nick,two\nann,w")
    options = "--column text=one --column text=two --positive ill --same-users"
    found = cli.json(f"inspect a.csv b.csv {options}")
    assert [found[key] for key in ("users", "positive", "writings", "blank")] == [2, 1, 4, 0]
