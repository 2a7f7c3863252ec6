import random
import threading
import tomllib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from erisk_bot import api
from erisk_bot.api.sources import corpus_of
from erisk_bot.corpus import export
from erisk_runs import InputError
from erisk_runs.core.folds import Training
from erisk_runs.runs_file import read_runs
from tests.support import make_users

USERS = make_users(30)
MODEL = """
import os
from pathlib import Path

def note(line):
    with open("calls", "a") as calls:
        print(line, file=calls)

def embed(writings):
    for w in writings:
        note(f"embed {w.nick} {w.number}")
    return [[w.text.count("gloom"), len(w.text)] for w in writings]

class Head:
    def __init__(self, column=0, cheats=False):
        self.column, self.cheats, self.unpicklable = column, cheats, lambda: 0

    def fit(self, users):
        note(f"fit {self.column}")
        self.labels = {user.nick: user.label for user in users}
        if self.column == "exits":
            os._exit(1)
        if Path("stop").exists() and self.column == 1:
            raise KeyboardInterrupt

    def score(self, writings, vectors):
        if self.cheats:
            return [self.labels.get(w.nick, 0.5) for w in writings]
        return vectors[:, self.column]
"""
RUNS = """
[training]
folds = 2

[stage.embedded]
kind = "m.py:embed"

[stage.head]
kind = "m.py:Head"
inputs = { vectors = "embedded" }

[stage.unused]
kind = "words"

[stage.fixed]
kind = "learner"
features = ["embedded"]

[[run]]
name = "head"
scorer = "head"

[[run]]
name = "fixed"
scorer = "fixed"
policy = "average"
"""


@pytest.fixture(autouse=True)
def files(cli):
    Path("m.py").write_text(MODEL)
    Path("m.toml").write_text(RUNS)


def calls(word):
    return [line for line in Path("calls").read_text().splitlines() if line.startswith(word)]


def rows(result):
    return {row["name"]: row for row in result["runs"]}


def test_it_gives_what_training_and_replaying_each_fold_would():
    found = rows(api.compare(USERS, "words.toml", folds=3, jobs=1))["words"]
    fold, delays = Training(USERS, 3).fold, {}
    for number in range(3):
        api.train([u for u, n in zip(USERS, fold, strict=True) if n != number], "words.toml")
        api.replay(held := [u for u, n in zip(USERS, fold, strict=True) if n == number])
        delays |= {
            u.nick: api.explain(u.nick, journal="replay.db", top=0)[0].alert_round for u in held
        }
    hits = [delays[u.nick] + 1 for u in USERS if u.label and delays[u.nick] is not None]
    alerts = sum(delay is not None for delay in delays.values())
    assert (found["precision"], found["recall"]) == (len(hits) / alerts, len(hits) / 10)
    assert found["latency"] == np.median(hits)


def test_a_grid_shares_its_work_and_workers_agree_with_one_process(cli):
    line = "compare train.jsonl test.jsonl --runs m.toml --vary head.column=0,1 --folds 2"
    result = cli.json(f"{line} --jobs 2")
    assert len(calls("embed")) == len(set(calls("embed"))) > 0
    assert rows(result).keys() == {"head head.column=0", "head head.column=1", "fixed", "everyone"}
    assert result == cli.json(f"{line} --jobs 1")
    assert (
        rows(result)["everyone"].keys()
        >= cli.json("replay test.jsonl --runs gloom.toml")["runs"][0].keys()
    )
    assert "a little too good" in cli(f"{line} --jobs 1").out


def test_the_leaderboard_tells_a_real_lead_from_chance():
    result = api.compare(make_users(60), "m.toml", {"head.column": [0, 1]}, repeats=2, jobs=1)
    good, bad, everyone = (
        rows(result)[n] for n in ("head head.column=0", "head head.column=1", "everyone")
    )
    assert (everyone["precision"], everyone["recall"], everyone["latency"]) == (1 / 3, 1, 1)
    assert good["minus_everyone"]["beyond_chance"] and bad["minus_best"]["beyond_chance"]
    assert result["runs"][0]["minus_best"] == {
        "value": 0,
        "interval": [0, 0],
        "beyond_chance": False,
    }
    low, high = good["intervals"]["latency_f1"]
    assert low < good["latency_f1"] <= high


@pytest.mark.parametrize("seed", range(3))
def test_with_shuffled_labels_no_row_beats_everyone_beyond_chance(seed):
    users = make_users(60)
    labels = random.Random(seed).sample([user.label for user in users], len(users))
    users = [replace(user, label=label) for user, label in zip(users, labels, strict=True)]
    vary = {"head.column": [0, 1], "head.cheats": [False, True]}
    result = api.compare(users, ["m.toml", "words.toml"], vary, folds=3, jobs=1)
    assert len(result["runs"]) == 7
    assert not [row["name"] for row in result["runs"] if row["minus_everyone"]["interval"][0] > 0]


def test_a_variant_that_fails_or_kills_its_process_costs_the_others_nothing():
    vary = {"head.column": [0, 7, "exits"], "fixed.prefixes": [[1], [0]]}
    result = api.compare(USERS, "m.toml", vary, folds=2, jobs=2)
    causes = {failure["name"]: failure["cause"] for failure in result["failed"]}
    assert "IndexError" in causes["head head.column=7 fixed.prefixes=[1]"]
    assert "died" in causes["head head.column=exits fixed.prefixes=[1]"]
    assert "greater than 0" in causes["m head.column=0 fixed.prefixes=[0]"]
    assert len(result["runs"]) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary haed.column=0,1", "did you mean 'head'"),
        ("--vary head.colum=0,1", "colum"),
        ("--vary fixed.max_itre=1,2", "did you mean 'max_iter'"),
        ("--vary unused.x=1,2", "changes no run"),
        ("--vary head.column=", "needs a list of values"),
        ("--out e.toml --pick haed", "did you mean 'head'"),
        ("--hold-out corpora", "at least two"),
        ("--html truth.txt", "holds labels"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, options, message):
    assert message in cli.refusal(f"compare train.jsonl --runs m.toml {options}")
    assert not Path("calls").exists()


@pytest.mark.parametrize("resume", [True, False])
def test_an_interrupted_comparison_carries_on_only_when_asked(resume):
    def compare(**options):
        return api.compare(USERS, "m.toml", {"head.column": [0, 1]}, folds=2, jobs=1, **options)

    calm = compare()
    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        compare()
    for name in ("stop", "calls"):
        Path(name).unlink()
    assert compare(resume=resume) == calm
    assert bool(calls("embed")) == bool(calls("fit 0")) == (not resume)
    assert not list(Path(".erisk-cache").glob("*"))


def test_each_corpus_or_the_later_users_are_held_out():
    def seen():
        return [set(line.split()[1:]) for line in calls("seen")]

    class Model:
        def fit(self, users):
            with Path("calls").open("a") as notes:
                print("seen", *(user.nick for user in users), file=notes)

        def score(self, writings):
            return [0] * len(writings)

    def later(user, days):
        return replace(
            user, writings=tuple(replace(w, date=w.date + timedelta(days)) for w in user.writings)
        )

    runs, users = (
        {"run": [{"name": "r", "scorer": Model}]},
        [later(u, 99 * n) for n, u in enumerate(USERS)],
    )
    nicks = [user.nick for user in users]
    for name, part in (("a.jsonl", users[:12]), ("b.jsonl", users[12:])):
        export(corpus_of(part), Path(name))
    api.compare(["a.jsonl", "b.jsonl"], runs, hold_out="corpora", jobs=1)
    assert (seen()[3], seen()[7]) == (set(nicks[12:]), set(nicks[:12]))
    api.compare(users, runs, hold_out="later", jobs=1)
    assert seen()[-1] == set(nicks[:20])


def test_the_entry_has_five_different_rows_from_several_files_and_trains(cli):
    line = (
        "compare train.jsonl --runs m.toml --runs words.toml --runs gloom.toml --folds 2 --jobs 1"
    )
    Path("m.py").write_text(MODEL.replace("lambda: 0", "0"))
    result = cli.json(f"{line} --vary head.column=0,1 --out out/entry.toml")
    assert [run.name for run in read_runs("out/entry.toml").runs] == result["entry"]
    assert result["failed"] == []
    assert set(result["entry"]) == rows(result).keys() - {"everyone"}
    cli("train train.jsonl --runs out/entry.toml")
    assert len(cli.json("replay test.jsonl")["runs"]) == 5
    cli(f"{line} --out picked.toml --pick gloom:gloom --pick m:fixed")
    assert [run["name"] for run in tomllib.loads(Path("picked.toml").read_text())["run"]] == [
        "gloom:gloom",
        "m:fixed",
    ]


def test_a_picked_vote_brings_its_voters():
    vote = '[[run]]\nname = "vote"\nscorer = { kind = "votes", runs = ["head", "fixed"] }'
    Path("m.toml").write_text(RUNS + vote)
    picked = "vote head.column=1"
    api.compare(
        USERS, "m.toml", {"head.column": [0, 1]}, folds=2, jobs=1, out="e.toml", pick=[picked]
    )
    assert [run.name for run in read_runs("e.toml").runs] == ["head head.column=1", "fixed", picked]


def test_the_page_latex_and_csv_hold_the_leaderboard_and_names_stay_text():
    Path("m.toml").write_text(RUNS.replace('name = "head"', 'name = "=<b>_"'))
    files = {"html": "c.html", "latex": "c.tex", "csv": "c.csv"}
    api.compare(USERS, "m.toml", {"head.column": [0, 1]}, folds=2, jobs=1, **files)
    page, latex, csv = (Path(name).read_text() for name in files.values())
    assert "latency-F1 against head.column" in page and "=&lt;b&gt;_" in page and "<b>_" not in page
    assert r"=\textless{}b\textgreater{}\_ head.column=0" in latex
    assert '"leaderboard","\'=<b>_ head.column=0","","latency_f1_minus_best"' in csv


def test_runs_that_name_trained_models_are_refused():
    with pytest.raises(InputError, match="names trained models"):
        api.compare(USERS, {"models": "models", "run": [{"name": "r", "scorer": "words"}]})


def counter(word):
    return lambda writings: [w.text.count(word) for w in writings]


def test_stages_that_look_alike_keep_their_own_outputs():
    learner = """class M:
    def fit(self, users): pass
    def score(self, writings): return [w.text.count('{}') for w in writings]"""
    for word in ("gloom", "tea"):
        Path(word).mkdir()
        Path(word, "model.py").write_text(learner.format(word))
        Path(word, f"{word}.toml").write_text('[[run]]\nname = "r"\nscorer = "model.py:M"')
    closures = {"run": [{"name": word, "scorer": counter(word)} for word in ("gloom", "tea")]}
    found = rows(
        api.compare(USERS, ["gloom/gloom.toml", "tea/tea.toml", closures], folds=2, jobs=1)
    )
    f1 = {name: row["f1"] for name, row in found.items()}
    assert f1["gloom:r"] == f1["runs:gloom"] > f1["tea:r"] == f1["runs:tea"]


def test_a_run_that_cannot_reach_a_worker_fails_alone():
    class Locked:
        lock = threading.Lock()

        def decide(self, scores):
            return [0] * len(scores)

    tables = [
        {"name": n, "scorer": counter("gloom"), "policy": p}
        for n, p in [("a", Locked()), ("b", "threshold")]
    ]
    result = api.compare(USERS, {"run": tables}, folds=2, jobs=1)
    assert ([f["name"] for f in result["failed"]], rows(result).keys()) == (
        ["a"],
        {"b", "everyone"},
    )


def test_rankings_do_not_depend_on_each_folds_scale():
    class Scaled:
        def fit(self, users):
            self.shift = 100 * int(users[0].nick[-2:])

        def score(self, writings):
            return [w.text.count("gloom") + self.shift for w in writings]

    tables = [{"name": "shifted", "scorer": Scaled}, {"name": "plain", "scorer": counter("gloom")}]
    found = rows(api.compare(USERS, {"run": tables}, folds=2, jobs=1))
    assert found["shifted"]["ranking"] == found["plain"]["ranking"]


def test_what_no_fold_can_keep_apart_is_named():
    class Fitted:
        def fit(self, users):
            return self

        def score(self, writings):
            return [w.text.count("gloom") for w in writings]

    def notes(users, scorer):
        return " ".join(api.compare(users, {"run": [{"name": "a", "scorer": scorer}]})["notes"])

    twin = replace(
        USERS[0], nick="z", writings=tuple(replace(w, nick="z") for w in USERS[0].writings)
    )
    assert "too good" not in notes(USERS, Fitted)
    assert "came fitted" in notes(USERS, Fitted())
    both = notes([*USERS, twin], Fitted().score)
    assert ("came fitted" in both, "z (like subject00)" in both) == (True, True)


@pytest.mark.parametrize(
    ("value", "meant"), [(None, None), ("None", None), ({"0": 1, "1": 4}, {0: 1, 1: 4})]
)
def test_an_entry_keeps_settings_that_toml_cannot_spell(value, meant):
    fixed = {"kind": "learner", "features": "m.py:embed", "class_weight": "balanced"}
    runs = {"stage": {"fixed": fixed}, "run": [{"name": "a", "scorer": "fixed"}]}
    api.compare(USERS, runs, {"fixed.class_weight": [value]}, folds=2, out="entry.toml")
    assert read_runs("entry.toml").stages["fixed"]._options == {"class_weight": meant}


@pytest.mark.parametrize(
    "arguments", [{"runs": len}, {"runs": "m.toml", "vary": {"head.column": 1}}, {"jobs": -1}]
)
def test_a_wrong_argument_is_an_input_error(arguments):
    with pytest.raises(InputError):
        api.compare(USERS, **arguments)


def test_an_extra_that_a_variant_needs_is_named(cli, monkeypatch):
    monkeypatch.setattr("erisk_runs.support.libraries.find_spec", lambda module: None)
    runs = {"stage": {"a": {"kind": "tokens"}}, "run": [{"name": "a", "scorer": "m.py:embed"}]}
    with pytest.raises(InputError, match=r"pip install .*neural"):
        api.compare(USERS, runs, {"a.kind": ["tokens", "transformer"]})
