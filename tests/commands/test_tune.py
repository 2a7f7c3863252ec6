import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_bot.api.sources import corpus_of
from erisk_bot.corpus import export
from erisk_bot.corpus.scores import read_scores
from erisk_runs import InputError
from erisk_runs.runs_file import read_runs
from tests.processes import restart
from tests.support import make_users

METRICS = ("precision", "recall", "erde5", "erde50", "latency_f1")


def metrics(result):
    return [[round(run[name], 9) for name in METRICS] for run in result["runs"]]


def written(path="tuned.toml"):
    return tomllib.loads(Path(path).read_text())


def test_a_function_becomes_five_runs_that_replay_as_tuned(cli):
    tuned = cli.json("tune train.jsonl --scorer gloom.py:score -o out/five.toml")
    names = [run["name"] for run in written("out/five.toml")["run"]]
    assert names == [f"gloom-{m}" for m in ("latency_f1", "f1", "f05", "erde5", "erde50")]
    assert metrics(cli.json("replay train.jsonl --runs out/five.toml")) == metrics(tuned)


def test_a_runs_file_keeps_its_kind_of_policy_and_takes_set(cli):
    cli("tune train.jsonl --runs gloom.toml --metric ERDE5 --set count.word=tea")
    (run,) = written()["run"]
    assert (run["name"], run["metric"], run["policy"]["kind"]) == ("gloom", "erde5", "threshold")
    assert written()["stage"]["count"]["word"] == "tea"


def test_tuning_again_keeps_the_earlier_file(cli):
    cli("tune train.jsonl --runs gloom.toml --metric f1")
    for _ in range(2):
        cli("tune train.jsonl --runs gloom.toml --metric erde5")
    metrics = {path.name: written(path)["run"][0]["metric"] for path in Path().glob("tuned*")}
    assert metrics == {"tuned.1.toml": "f1", "tuned.toml": "erde5"}


def test_models_are_tuned_without_being_fitted_again(cli):
    cli("train train.jsonl --runs words.toml")
    tuned = cli.json("tune test.jsonl --policy Average --metric latency-weighted-F1")
    assert written().keys() == {"models", "training", "run"}
    cli("train test.jsonl --runs gloom.toml")  # the file names its version, and not the newest
    assert metrics(cli.json("replay test.jsonl --runs tuned.toml")) == metrics(tuned)
    cli("train train.jsonl --runs tuned.toml --models refitted")
    assert cli.json("replay test.jsonl --models refitted")["runs"][0]["f1"] > 0.7


def test_a_scorer_that_learns_is_tuned_on_held_out_scores(cli):
    assert "train it" in cli("tune train.jsonl --runs words.toml").err
    assert "must be trained" in cli.refusal("replay test.jsonl --runs tuned.toml")
    threshold = written()["run"][0]["policy"]["threshold"]
    assert f"threshold={threshold:.4g}" in cli("train train.jsonl --runs tuned.toml").out


@pytest.mark.parametrize("labels", ["truth.txt", "test.jsonl", "test.jsonl --truth truth.txt"])
def test_a_table_tunes_as_its_scorer_would(cli, users, labels):
    rows = [f"{u.nick},{w.number},{w.text.count('gloom')}" for u in users for w in u.writings]
    Path("scores.csv").write_text("\n".join(["nick,round,score", *reversed(rows)]))
    expected = cli.json("tune test.jsonl --scorer gloom.py:score --policy window -o direct.toml")
    assert metrics(cli.json(f"tune {labels} --scores scores.csv --policy window")) == metrics(
        expected
    )
    assert written()["stage"] == {"scores": {"kind": "my_model.py:score"}}
    cli(f"tune {labels} --scores scores.csv --policy window --scorer gloom.py:score")
    assert written() == written("direct.toml")


def scores_in(text):
    Path("scores.csv").write_text(text, encoding="utf-8")
    cohort, scores = read_scores(Path("scores.csv"), {"a": 1, "b": 0, "c": 0})
    return cohort.lengths.tolist(), cohort.positive.tolist(), scores.tolist()


def test_a_table_from_a_spreadsheet():
    text = "\ufeffOur scores\n\nScore;Nick;Round\n0,5;a;2\n\N{MINUS SIGN}1,5;b;1\n1E-2;a ;1.0\n;;\n"
    assert scores_in(text) == ([2, 1], [True, False], [0.01, 0.5, -1.5])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,1,nan", "line 4: the score is 'nan'"),
        ("a,1.5,0", "line 4: the round is '1.5'"),
        ("a,0,0", "line 4: a second score for a in round 0"),
        (",1,0", "line 4: the nick is blank"),
        ("a,2,0", "rounds are missing for a"),
        ("c,1,0", "rounds are missing for c; .* from round 0"),
        ("d,0,0", "no label: d"),
    ],
)
def test_bad_tables(row, message):
    with pytest.raises(InputError, match=rf"scores\.csv.*{message}"):
        scores_in(f"nick,round,score\na,0,1\nb,0,0\n{row}\n")


def test_runs_that_would_waste_a_place_are_named(cli):
    Path("flat.py").write_text("def score(writings): return [min(w.number, 1) for w in writings]")
    line = "tune train.jsonl --policy threshold --metric f1 --metric latency_f1 --scorer"
    assert "flat-f1 alerts on every user" in cli(f"{line} flat.py:score").err
    assert "same alerts as gloom-f1" in cli(f"{line} gloom.py:score").err


KNOWING = """
class Model:
    def fit(self, users):
        self.labels = {user.nick: user.label for user in users}

    def score(self, writings):
        return [100 * self.labels.get(w.nick, 0) + w.text.count("gloom") for w in writings]
"""


@pytest.mark.parametrize("kept", [True, False])
@pytest.mark.parametrize("corpora", ["train.jsonl", "train.jsonl test.jsonl"])
def test_tuning_after_training_never_sees_scores_of_known_users(cli, kept, corpora):
    Path("knowing.py").write_text(KNOWING)
    Path("k.toml").write_text('[[run]]\nname = "k"\nscorer = "knowing.py:Model"')
    cli("train train.jsonl --runs k.toml")
    if not kept:
        shutil.rmtree(next(Path("models").glob("*/held-out")))
    assert ("fold by fold" in cli(f"tune {corpora}").err) != kept
    assert written()["run"][0]["policy"]["threshold"] < 7


@pytest.mark.parametrize("cut", [slice(3), slice(1, None)])
def test_users_are_known_however_their_histories_are_cut(cli, cut):
    Path("knowing.py").write_text(KNOWING)
    Path("k.toml").write_text('[[run]]\nname = "k"\nscorer = "knowing.py:Model"')
    users = [replace(user, writings=user.writings[cut]) for user in make_users(12)]
    export(corpus_of(users), Path("cut.jsonl"))
    api.train("train.jsonl", runs := read_runs("k.toml"))
    cli("tune cut.jsonl")
    assert written()["run"][0]["policy"]["threshold"] < 7
    assert "trained on 12 of these 12" in cli("replay cut.jsonl").err
    assert "trained on" not in cli("replay test.jsonl").err
    with pytest.raises(InputError, match="trained on these users"):
        api.tune(users, runs)


def test_a_tuned_file_refuses_edited_code_until_it_is_tuned_again(cli):
    cli("tune train.jsonl --runs gloom.toml")
    Path("gloom.py").write_text("def score(ws): return [100 * w.text.count('gloom') for w in ws]")
    restart()
    assert "Tune again" in cli.refusal("replay test.jsonl --runs tuned.toml")
    cli("replay test.jsonl --runs tuned.toml --accept-changes")
    cli("tune train.jsonl --runs tuned.toml")
    assert cli.json("replay test.jsonl --runs tuned.toml")["runs"][0]["f1"] > 0.6


def test_runs_tuned_on_threads_need_the_feed(cli, server):
    api.tune(make_users(12, threads=True), "gloom.toml")
    assert "ERISK_FEED is not set" in cli.refusal("run --runs tuned.toml")
    cli("run --runs tuned.toml --feed writings")


def test_training_warns_of_a_run_that_alerts_on_everybody_or_nobody(cli):
    assert (
        "gloom alerts on nobody"
        in cli("train train.jsonl --runs gloom.toml --set count.word=x").err
    )
