import shutil
from pathlib import Path

import pytest
import tomli_w

from erisk_runs import InputError
from erisk_runs.classifiers.kinds import KINDS
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.kinds import POLICIES, STAGES
from erisk_runs.support.settings import kind_of
from tests.processes import restart

CODE = """
def score(writings, a=0, b=0):
    return [a + b for w in writings]

def decide(scores, bar=0):
    return [score > bar for score in scores]
"""
RUN = '[[run]]\nname = "r"\nscorer = "m.py:score"\n'
STAGED = '[stage.s]\nkind = "m.py:score"\na = 1\nb = 2\n[[run]]\nname = "r"\nscorer = "s"\n'


def read(text, overrides={}):  # noqa: B006
    Path("m.py").write_text(CODE)
    Path("runs.toml").write_text(text, encoding="utf-8")
    return read_runs("runs.toml", overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'run' is missing"),
        ("[[run]\n", "not a readable TOML file: .* line 1"),
        (RUN.replace("= ", "=\xa0"), "line 2, .* no-break space"),
        (RUN.replace("[[run]]", "[run]"), "double brackets"),
        (RUN.replace("[[run]]", "[[runs]]"), "unknown key 'runs'; did you mean 'run'"),
        (RUN.replace("scorer", "scorr"), "run 'r': unknown key 'scorr'; did you mean 'scorer'"),
        (RUN + '[[run]]\nscorer = "m.py:score"', "run number 2: 'name' is missing"),
        (RUN + RUN, "two runs have this name"),
        (RUN + 'metric = "auc"', "'metric': Input should be 'latency_f1'"),
        (RUN + 'policy = "windw"', "policy: unknown kind 'windw'; did you mean 'window'"),
        (RUN + "policy = { size = 3 }", "policy: 'kind' is missing"),
        (RUN + 'policy = { kind = "window", sise = 3 }', "did you mean 'size'"),
        (RUN + 'policy = { kind = "window", size = 0 }', "'size': .* greater than or equal to 1"),
        (RUN + 'policy = { kind = "threshold", threshold = nan }', "finite"),
        (RUN + 'policy = { kind = "count", n = 5, of = 3 }', "'n' cannot be more than 'of'"),
        (RUN + "search = { waits = [1] }", "search: unknown key 'waits'; did you mean 'wait'"),
        (RUN + "search = { wait = [3, 0] }", "search: 'wait': .* greater than or equal to 1"),
        (RUN + "search = { wait = [] }", "'search.wait': List should have at least 1 item"),
        (RUN + 'policy = "m.py:decide"\nsearch = { baz = [1] }', "search: .*m.py:5: .*'baz'"),
        (RUN.replace("m.py:score", "wrods"), "'wrods' is no stage, .* did you mean 'words'"),
        (RUN.replace("m.py:score", "tokens"), "needs scores, but 'tokens' gives vectors"),
        ('[stage.s]\nkind = "evidence"\nscorers = ["tokens"]\n' + STAGED[42:], "needs scores"),
        ('[stage.s]\nkind = "meaning"\nencoder = "ss3"\n' + STAGED[42:], "needs vectors"),
        (RUN + 'policy = "vote"', "needs scores and alerts"),
        (STAGED.replace("a = 1", 'inputs = "s"'), "'inputs' is a table"),
        (STAGED.replace("a = 1", 'inputs = { c = "tokens" }'), "wrong signature .*'c'"),
        (STAGED.replace("a = 1", 'inputs = { b = "tokens" }'), "'b' has two meanings"),
        (RUN + "[training]\nfolds = 1", "training: 'folds'"),
        ('models = "gone"\n' + RUN, "no models in gone"),
        ('[stage.s]\nkind = "evidence"\nscorers = ["s"]\n' + STAGED[42:], "'s' draws on itself"),
    ],
)
def test_a_mistake_is_named_with_its_file(text, message):
    with pytest.raises(InputError, match=rf"^runs\.toml: .*{message}"):
        read(text)


def test_a_missing_file_lists_the_presets():
    with pytest.raises(InputError, match=r"defualt is neither a runs file nor a preset .*default"):
        read_runs("defualt")


def test_a_file_from_notepad_reads_the_same():
    assert (
        read("\ufeff" + STAGED.replace("\n", "\r\n")).fingerprints() == read(STAGED).fingerprints()
    )


def test_overrides():
    runs = read(STAGED, {"s.a": 5, "training.seed": 7})
    assert (runs.runs[0].scorer.options, runs.training.seed) == ({"a": 5, "b": 2}, 7)
    assert read(STAGED).training.seed == 0
    with pytest.raises(InputError, match=r"cannot set 'ss\.a': no stage 'ss'; did you mean 's'"):
        read(STAGED, {"ss.a": 5})


def test_a_description_reads_back_as_the_same_runs(tmp_path):
    runs = read(STAGED + 'policy = { kind = "m.py:decide", bar = 2 }\nsearch = { bar = [1, 2] }')
    (tmp_path / "out").mkdir()
    Path("out/again.toml").write_text(tomli_w.dumps(runs.describe(tmp_path / "out")))
    again = read_runs("out/again.toml")
    assert (again.fingerprints(), again.runs[0].search) == (runs.fingerprints(), {"bar": [1, 2]})


@pytest.mark.parametrize(
    ("new", "changed"),
    [("b = 2\na = 1", False), ("a = 1\nb = 2\nbatch = 8\ncache = true", False), ("a = 2", True)],
)
def test_only_what_moves_a_score_changes_a_fingerprint(new, changed):
    edited = read(STAGED.replace("a = 1\nb = 2", new))
    assert (edited.fingerprints() != read(STAGED).fingerprints()) == changed


def test_a_fingerprint_follows_the_code_and_not_its_folder():
    before = read(STAGED).fingerprints()
    Path("moved").mkdir()
    for name in ("m.py", "runs.toml"):
        shutil.move(name, "moved")
    assert read_runs("moved/runs.toml").fingerprints() == before
    restart()
    Path("moved/m.py").write_text(CODE.replace("a + b", "a - b"))
    assert read_runs("moved/runs.toml").fingerprints()["s"] != before["s"]


@pytest.mark.parametrize("table", [STAGES, POLICIES, KINDS])
def test_each_kind_is_named_after_its_class(table):
    assert [kind_of(object.__new__(kind.load())) for kind in table.values()] == list(table)


@pytest.mark.parametrize(
    "scorer", ['"ss3"', '{ kind = "classify", classifier = "cnn", vectors = true }']
)
def test_only_a_scorer_that_votes_can_be_voted_on(scorer):
    with pytest.raises(InputError, match="needs scores and alerts"):
        read(f'[[run]]\nname = "r"\nscorer = {scorer}\npolicy = "vote"')
