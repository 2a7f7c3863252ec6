import gc
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_runs import InputError
from erisk_runs.core.engine import Engine
from erisk_runs.core.recovery import BadOutput
from erisk_runs.runs_file import build_runs
from erisk_runs.runs_file.models import load_models
from tests.own.support import play, runs_of, scores, user, write
from tests.processes import restart

USERS = [user(f"u{n}", "x" * (n + 1), label=n % 2) for n in range(6)]
LEARNER = """
class Model:
    def __init__(self):
        self.seen = []
    def fit(self, users):
        self.seen += [user.nick for user in users]
    def score(self, writings):
        return [len(self.seen) + 100 * (w.nick in self.seen) for w in writings]
"""


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("", "gone.py:f", r"there is no file .*gone\.py"),
        ("", "gone.module:f", "cannot import gone.module"),
        ("\n#\ndef f(:", "m.py:f", r"m\.py:2: "),
        ("x = 1\nimport not_installed", "m.py:f", r"m\.py:2: No module named 'not_installed'"),
        ("raise SystemExit(1)", "m.py:f", r"SystemExit at .*m\.py:1"),
        ("def score(ws): ...", "m.py:scor", "did you mean 'score'"),
        ("x = 1\ndef f(): ...", "m.py:f", r"m\.py:2: f has the wrong signature"),
        ("def f(ws, history): ...", "m.py:f", "may then take states, histories"),
        ("class M: ...", "m.py:M", "M has no method 'score'"),
        ("class M:\n def __init__(self, k): ...", "m.py:M", "cannot create it: .*'k'"),
        (LEARNER.replace("fit(self, users", "fit(self, x, y"), "m.py:Model", "take users alone"),
        (LEARNER + "    def save(self, folder): ...", "m.py:Model", "both save"),
        ("", "__main__:absent", "defined in a notebook"),
    ],
)
def test_bad_code_is_named_when_the_runs_are_read(code, kind, message):
    write("m.py", code)
    with pytest.raises(InputError, match=message):
        runs_of(kind)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "NoneType, not a list of scores"),
        (["secret"], "list, not a list of scores"),
        ([[0.1, 0.9]], "1 x 2 scores for 1 writings"),
        ([float("nan")], "NaN"),
    ],
)
def test_bad_scores_are_refused(returned, message):
    with pytest.raises(BadOutput, match=message):
        scores(runs_of(lambda writings: returned), "x")


def test_a_failed_try_leaves_no_trace_in_the_state():
    failures = [OSError()]

    def score(writings, states):
        states[0]["seen"] = states[0].get("seen", 0) + 1
        if states[0]["seen"] == 2 and failures:
            raise failures.pop()
        return [states[0]["seen"]]

    assert play(runs_of(score), [user("a", "x", "x", "x")]) == [[1], [2], [3]]


def test_an_async_scorer_that_exits_does_not_take_the_loop_down():
    async def score(writings):
        return [len(writings[0].text) or sys.exit()]

    runs = runs_of(score)
    with pytest.raises(RuntimeError):
        scores(runs, "")
    assert scores(runs, "xx") == [2]


def test_tuning_sees_only_held_out_scores_and_the_last_fit_sees_everyone():
    write("m.py", LEARNER)
    api.train(USERS, runs_of("m.py:Model", {"kind": "threshold"}))
    runs = load_models(Path("models"))
    assert runs.runs[0].policy.threshold < 100
    assert scores(runs, "x") == [106]


def test_a_new_training_reads_no_score_of_the_old_one():
    write("m.py", LEARNER)
    for users in (USERS, USERS[:4]):
        api.train(users, runs_of({"kind": "m.py:Model", "cache": True}))
        assert scores(load_models(Path("models")), "x") == [100 + len(users)]


def test_a_class_may_store_itself():
    write(
        "m.py",
        LEARNER
        + """
    def save(self, folder):
        (folder / "seen").write_text(" ".join(self.seen))
    @classmethod
    def load(cls, folder):
        model = cls()
        model.seen = (folder / "seen").read_text().split()
        return model
""",
    )
    api.train(USERS, runs_of("m.py:Model"))
    assert scores(load_models(Path("models")), "x") == [106]
    assert not list(Path("models").rglob("*.pickle"))


@pytest.mark.parametrize("kind", ["ours/model.py:Model", "ours.model:Model"])
def test_models_move_with_their_project(kind):
    write("before/ours/model.py", LEARNER)
    api.train(USERS, runs_of(kind, folder="before"), "before/models")
    fingerprints = load_models(Path("before/models")).fingerprints()
    Path("before").rename("after")
    restart()
    runs = load_models(Path("after/models"))
    assert scores(runs, "x") == [106]
    assert runs.fingerprints() == fingerprints


def test_a_class_from_a_notebook_is_stored_and_loaded(monkeypatch):
    notebook = type(sys)("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec(LEARNER, vars(notebook))
    api.train(USERS, runs_of(notebook.Model))
    assert scores(load_models(Path("models")), "x") == [106]


def test_a_class_from_a_script_is_loaded_by_another_program(monkeypatch):
    write("script.py", LEARNER)
    with monkeypatch.context() as patch:
        script = type(sys)("__main__")
        script.__file__ = str(Path("script.py").resolve())
        patch.setitem(sys.modules, "__main__", script)
        exec(LEARNER, vars(script))
        api.train(USERS, runs_of(script.Model))
    assert scores(load_models(Path("models")), "x") == [106]


def test_a_lambda_cannot_be_stored():
    with pytest.raises(InputError, match="define it at the top"):
        api.train(USERS, runs_of(lambda writings: [0] * len(writings)))


def test_files_of_one_name_in_two_folders_are_stored_and_loaded_apart():
    model = "class Model:\n def fit(self, users): pass\n def score(self, w): return [{}] * len(w)"
    for number, folder in enumerate("ab"):
        write(f"{folder}/model.py", model.format(number))
    tables = [{"name": folder, "scorer": f"{folder}/model.py:Model"} for folder in "ab"]
    users = [user(f"u{n}", "x", label=n % 2) for n in range(4)]
    api.train(users, build_runs({"run": tables}))
    answers = Engine(load_models(Path("models"))).play(users[0].writings).answers
    assert answers.scores.tolist() == [[0], [1]]


def test_a_policy_that_cannot_be_stored_is_refused_before_training():
    write("m.py", "def score(writings): raise AssertionError('training has begun')")
    runs = runs_of("m.py:score", {"kind": lambda scores: [0] * len(scores)})
    with pytest.raises(InputError, match="to store '<lambda>'"):
        api.train([user(f"u{n}", "x", label=n % 2) for n in range(4)], runs)


POOLED = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import joblib

def length(writing):
    return len(writing.text)

def score(writings):
    with multiprocessing.Pool(1) as pool, ProcessPoolExecutor(1) as executor:
        found = pool.map(length, writings), list(executor.map(length, writings))
    by_joblib = joblib.Parallel(2)(joblib.delayed(length)(w) for w in writings)
    return [sum(lengths) for lengths in zip(*found, by_joblib)]
"""


@pytest.mark.parametrize("name", ["model.py", "model.v2.py"])
def test_child_processes_can_import_a_teams_file_whatever_its_name(name):
    write(f"a/{name}", POOLED.replace("len(writing.text)", "1"))
    write(f"b/{name}", POOLED)
    write(
        "main.py",
        """
        from erisk_runs import Writing
        from erisk_runs.core.engine import Engine
        from erisk_runs.runs_file import build_runs

        if __name__ == "__main__":
            policy = {"kind": "threshold", "threshold": 1}
            tables = [{"name": n, "scorer": f"{n}/NAME:score", "policy": policy} for n in "ab"]
            engine = Engine(build_runs({"run": tables}))
            print(engine.play([Writing("u", 0, text="xx")]).answers.scores.tolist())
    """.replace("NAME", name),
    )
    printed = subprocess.check_output([sys.executable, "main.py"], timeout=120)
    assert printed.endswith(b"[[3.0], [6.0]]\n")


@pytest.mark.parametrize("name", ["json", "my-model", "model.v2"])
def test_a_file_may_have_any_name(name):
    write(f"{name}.py", LEARNER)
    api.train(USERS, runs_of(f"{name}.py:Model"))
    restart()
    assert scores(load_models(Path("models")), "x") == [106]


def test_annotations_may_name_what_is_imported_only_for_type_checking():
    write("m.py", "def score(writings: list[Writing]) -> Tensor: return [1]")
    assert scores(runs_of("m.py:score"), "x") == [1]


def test_a_notebook_that_imported_older_code_must_restart(monkeypatch):
    monkeypatch.syspath_prepend(".")
    for name in ("kept", "edited"):
        write(f"{name}.py", "def score(writings): return [1]")
        importlib.invalidate_caches()
        importlib.import_module(name)
    write("edited.py", "def score(writings): return [22]")
    assert scores(runs_of("kept.py:score"), "x") == [1]
    with pytest.raises(InputError, match="restart Python"):
        runs_of("edited.py:score")
    importlib.reload(sys.modules["edited"])
    assert scores(runs_of("edited.py:score"), "x") == [22]


def test_a_class_that_cannot_be_pickled_is_refused_after_one_fit():
    write(
        "m.py",
        LEARNER.replace("self.seen +=", "FITS.append(1); self.f = lambda: 0; self.seen +=")
        + "FITS = []",
    )
    with pytest.raises(InputError, match="cannot be stored"):
        api.train(USERS, runs_of("m.py:Model"))
    assert sys.modules["m"].FITS == [1]


@pytest.mark.parametrize("flaw", ["f = lambda: 0", "f = Unloadable()"])
def test_an_estimator_that_cannot_be_stored_is_refused_after_one_fit(flaw):
    write(
        "m.py",
        f"""
        from sklearn.dummy import DummyClassifier

        FITS = []

        class Unloadable:
            def __reduce__(self):
                return int, ("no number",)

        class Estimator(DummyClassifier):
            def fit(self, x, y):
                FITS.append(1)
                self.{flaw}
                return super().fit(x, y)

        def length(writings):
            return [len(w.text) for w in writings]
        """,
    )
    learner = {"kind": "learner", "features": "m.py:length", "estimator": "m.py:Estimator"}
    with pytest.raises(InputError, match="cannot be stored"):
        api.train(USERS, runs_of(learner))
    assert sys.modules["m"].FITS == [1]


def test_an_edit_of_a_teams_module_in_another_folder_is_seen(monkeypatch):
    write("src/scales/__init__.py", "from .units import SCALE")
    write("src/scales/units.py", "SCALE = 1")
    write(
        "team/m.py",
        "import numpy\nfrom scales import SCALE\ndef score(ws): return [SCALE] * len(ws)",
    )
    monkeypatch.syspath_prepend("src")
    api.train(USERS, runs_of("team/m.py:score"))
    assert load_models(Path("models")).edited == []
    write("src/scales/units.py", "SCALE = 100")
    assert load_models(Path("models")).edited == ["m.py:score"]


def test_a_teams_garbage_is_collected_as_usual():
    usual, seen = gc.get_threshold(), set()

    def score(writings):
        seen.add(gc.get_threshold())
        return [0] * len(writings)

    api.train(USERS, runs := runs_of(score), models=None)
    api.replay(USERS, runs)
    assert seen == {usual}


def test_a_file_may_share_its_name_with_a_package_beside_it_or_a_librarys_module():
    write("pipeline/__init__.py", "")
    write(
        "pipeline.py",
        """
        import sklearn.pipeline

        class Pipeline:
            def fit(self, users):
                self.theirs = sklearn.pipeline.Pipeline([("nothing", None)])

            def score(self, writings):
                return [len(self.theirs.named_steps)] * len(writings)
    """,
    )
    api.train(USERS, runs_of("pipeline.py:Pipeline"))
    restart()
    assert scores(load_models(Path("models")), "x") == [1]
