import re
from pathlib import Path

import pytest

REPLAY = "replay test.jsonl --runs gloom.toml"
TUNE = "tune train.jsonl --scorer gloom.py:score"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect gone.zip", "gone.zip: there is no such file"),
        ("inspect test.jsonl --column nick", "--column takes NAME=VALUE"),
        ("inspect test.jsonl --column nik=a", "did you mean 'nick'"),
        ("inspect test.jsonl --export no/rows.jsonl", "cannot write no.rows.jsonl"),
        ("train train.jsonl --runs gone.toml", "neither a runs file nor a preset"),
        ("train train.jsonl --runs gloom.toml --seed -1", "training: 'seed'"),
        ("train train.jsonl --runs gloom.toml --models truth.txt", "truth.txt: File exists"),
        ("train truth.txt --runs gloom.toml", "truth.txt holds no histories"),
        ("replay test.jsonl", "no models in models: run `erisk-bot train"),
        ("replay test.jsonl --runs words.toml", "words.toml: .*words.* must be trained"),
        ("replay test.jsonl --set a.b=1", "--set goes with --runs"),
        (f"{REPLAY} --set cuont.word=tea", "did you mean 'count'"),
        (f"{REPLAY} --set count.wrod=tea", "gloom.py:2: score has the wrong signature"),
        (f"{REPLAY} --set count.word=3", "round 0: stage 'count' fails: TypeError at .*gloom.py:3"),
        (f"{REPLAY} --ranks-at 1,x", "--ranks-at takes numbers"),
        (f"{REPLAY} --journal truth.txt", "truth.txt is damaged or is no journal"),
        (f"{TUNE} --metric auc", "unknown metric 'auc'; choose from"),
        (f"{TUNE} --policy windw", "did you mean 'window'"),
        (f"{TUNE} --policy vote", "needs scores and alerts"),
        (f"{TUNE} --runs gloom.toml", "not both"),
        (f"{TUNE} -o gloom.py", "should end in .toml"),
        ("tune train.jsonl --scorer gloom.py", "--scorer takes FILE.py:NAME"),
        ("tune train.jsonl --scorer gloom.py:scor", "did you mean 'score'"),
        ("tune truth.txt --scores gone.csv", "gone.csv: there is no such file"),
        ("run --runs gloom.toml", "ERISK_URL is not set .*; ERISK_TOKEN is not set"),
        ("check --offline --runs gone.toml", "neither a runs file nor a preset"),
        ("serve test.jsonl --runs 6", "ERISK_RUNS: .* less than or equal to 5"),
        ("demo .. --runs gloom.toml", "has no 'train' folder"),
        ("demo --runs gloom.toml --folder .", "is not a demo's folder"),
        *[
            (line, "there is no journal at campaign.db")
            for line in ("status", "evaluate truth.txt", "report", "explain a", "export a.csv")
        ],
    ],
)
def test_before_any_journal(cli, line, message):
    assert re.search(message, cli.refusal(line))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate other.txt", "other.txt: the truth has no label for 12 of"),
        ("evaluate gloom.py", "gloom.py holds no labels"),
        ("evaluate replay.db", "replay.db holds no labels"),
        ("explain subject99", "has no writing of 'subject99'; it has subject00"),
        ("explain subject00 --run glom", "did you mean 'gloom'"),
        ("export answers.xlsx", "must end in .csv or .parquet"),
        ("report --latex truth.txt", "truth.txt holds labels"),
        ("report -o replay.db", "writing there would erase it"),
    ],
)
def test_with_a_journal(cli, line, message):
    cli(REPLAY)
    Path("other.txt").write_text("stranger 1\n")
    assert message in cli.refusal(f"{line} --journal replay.db")


@pytest.mark.parametrize("command", ["run", "check"])
def test_bad_code_is_named_before_any_request(cli, server, command, monkeypatch):
    asked = []
    monkeypatch.setattr(server.campaign, "get", asked.append)
    Path("gloom.py").write_text("\nimport no_such_library\n")
    assert "gloom.py:2" in cli.refusal(f"{command} --runs gloom.toml")
    assert not asked


def test_a_folder_is_no_journal(cli):
    assert "is a directory" in cli(f"{REPLAY} --journal .", code=2).err


def test_a_message_holds_nothing_that_a_terminal_would_obey(cli):
    Path("rows.csv").write_text("nick,text\n\x1b[2Jsubject1,hello\n")
    assert "(?[2Jsubject1)" in cli.refusal("train rows.csv --runs gloom.toml")


@pytest.mark.parametrize(
    "line",
    [
        "export truth.csv --journal replay.db",
        "report -o truth.txt --journal replay.db",
        "report --csv test.jsonl --journal replay.db",
        "inspect test.jsonl --export test.jsonl",
        "inspect train.jsonl --truth test.jsonl --export ./test.jsonl",
    ],
)
def test_no_result_is_written_over_a_corpus_or_its_labels(cli, line):
    cli("replay test.jsonl --runs gloom.toml")
    Path("truth.csv").write_text(Path("truth.txt").read_text().replace(" ", ","))
    files = [Path(name) for name in ("truth.csv", "truth.txt", "test.jsonl")]
    before = [file.read_bytes() for file in files]
    assert "would erase" in cli.refusal(line)
    assert [file.read_bytes() for file in files] == before


def test_results_replace_earlier_results(cli):
    cli("replay test.jsonl --runs gloom.toml")
    for _ in range(2):
        cli("export answers.csv --journal replay.db")
        cli("report truth.txt --csv tables.csv --latex tables.tex --journal replay.db")
        cli("inspect test.jsonl --export again.jsonl")
    assert Path("again.jsonl").read_bytes() == Path("test.jsonl").read_bytes()


def test_a_demo_of_more_runs_than_a_campaign_has(cli):
    run = '[[run]]\nname = "r{}"\nscorer = "gloom.py:score"\n'
    Path("six.toml").write_text("".join(map(run.format, range(6))))
    assert "at most 5 runs" in cli.refusal("demo --runs six.toml")
