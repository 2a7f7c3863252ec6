import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from erisk_bot import api
from erisk_runs import InputError
from erisk_runs.checks import check_scorer
from erisk_runs.core.sample import SAMPLE
from erisk_runs.runs_file.models import load_models
from tests.own.support import play, runs_of, scores, user, write

LOOP = """
import json, os, sys, time
for line in sys.stdin:
    request = json.loads(line)
    writings, states = request["writings"], request.get("states")
    {before}
    scores = [{score} for w in writings]
    print(json.dumps(dict(id=request["id"], scores=scores, states=states)), end={end!r})
"""


def child(score='len(w["text"])', before="pass", end="\n", at="child.py", **settings):
    write(at, LOOP.format(score=score, before=before, end=end))
    return {"kind": "subprocess", "command": [sys.executable, "-S", "child.py"], **settings}


def once(table, *texts):
    with closing(runs_of(table)) as runs:
        return scores(runs, *texts)


def test_any_text_arrives_whole():
    assert once(child(), "é\n\u2028🚉", "", "x" * 300_000) == [4, 0, 300_000]


def test_state_and_thread_pass_through_and_the_checks_pass():
    table = child(
        'states[writings.index(w)]["n"] + len(w["thread"]["messages"]) / 10',
        'for state in states: state["n"] = state.get("n", 0) + 1',
        states=True,
        threads=True,
    )
    assert play(runs_of(table), SAMPLE[:1]) == [[1.2], [2.2], [3.2]]
    check_scorer(table.pop("kind"), **table)


def test_stray_prints_do_not_corrupt_answers(capsys):
    noise = """print('{"scores": [9]}'); print([1]); print(line); print('{"loading')"""
    assert once(child(before=noise), "xx") == [2]
    assert '{"scores": [9]}' in capsys.readouterr().err
    with pytest.raises(InputError, match="shares its line"):
        once(child(before='print("loading", end="")'), "xx")


@pytest.mark.parametrize("key", ["scores", "vectors"])
def test_a_command_may_give_vectors(key):
    table = child('[len(w["text"]), 1]')
    write("child.py", Path("child.py").read_text().replace("scores=", f"{key}="))
    head = {"kind": lambda writings, vectors: vectors.sum(axis=1), "inputs": {"vectors": table}}
    assert play(runs_of(head), [user("a", "xx")]) == [[3]]


def test_secrets_are_not_inherited_and_no_shell_reads_the_command(monkeypatch):
    for name in ("ERISK_TOKEN", "ERISK_NOTIFY_URL", "OURS"):
        monkeypatch.setenv(name, "1")
    table = child('w["text"] in os.environ or w["text"] in sys.argv')
    table["command"].append("$OURS; *")
    assert once(table, "ERISK_TOKEN", "ERISK_NOTIFY_URL", "OURS", "$OURS; *") == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("fault", "message"), [("os._exit(7)", "ended with status 7"), ("time.sleep(60)", "no answer")]
)
def test_a_dead_or_hung_child_is_started_again(fault, message):
    with closing(runs_of(child("os.getpid()", f'if writings[0]["text"] == "!": {fault}'))) as runs:
        [first], scorer = scores(runs, "a"), runs.runs[0].scorer
        scorer.timeout = 0.2 if "sleep" in fault else 60
        with pytest.raises(InputError, match=message):
            scores(runs, "!")
        scorer.timeout = 60
        [second] = scores(runs, "b")
    assert first != second
    assert not psutil.pid_exists(int(first))
    assert not psutil.pid_exists(int(second))


def test_a_restart_never_brings_in_edited_code():
    with closing(runs_of(child())) as runs:
        runs.close()
        child("0")
        with pytest.raises(InputError, match="files have changed"):
            scores(runs, "x")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("python child.py", r'write a list: \["python", "child.py"\]'),
        (["no-such-program"], "no program 'no-such-program' on the PATH"),
        (["venv/bin/python", "child.py"], "no program 'venv/bin/python' in"),
        ([sys.executable, "gone.py"], r"there is no file .*gone\.py"),
        ([sys.executable, "-S", "-c", "import absent"], "ended with status 1"),
        ([sys.executable, "-S", "child.py"], "not a list of scores"),
    ],
)
def test_a_bad_command_is_named_when_the_runs_are_read(command, message):
    with pytest.raises(InputError, match=message):
        runs_of(child('"high"') | {"command": command})


@pytest.mark.parametrize("script", [["child.py"], ["-m", "child"]])
def test_the_script_and_its_imports_count_but_its_log_does_not(script):
    write("log.txt", "")
    table = child("near.N", "import near", cache=True)
    table["command"] = [sys.executable, "-S", "-B", *script, "--log", "log.txt"]
    for number in (1, 2):
        write("near.py", f"N = {number}")
        with closing(runs_of(table)) as runs:
            assert scores(runs, "x") == [number]
            assert [path.name for path in runs.runs[0].scorer.sources()] == ["child.py", "near.py"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a symbolic link")
def test_paths_stay_true_in_the_models_of_a_moved_project():
    table = child(at="before/child.py") | {"command": ["env/python", "-S", "child.py"]}
    Path("before/env").mkdir()
    Path("before/env/python").symlink_to(Path(sys.executable).resolve())
    users, runs = (
        [user(f"u{n}", "x", label=n % 2) for n in range(4)],
        runs_of(table, folder="before"),
    )
    fingerprints = runs.fingerprints()
    api.train(users, runs, "before/models")
    Path("before").rename("after")
    with closing(load_models(Path("after/models"))) as runs:
        assert scores(runs, "xxx") == [3]
        assert runs.fingerprints()["subprocess"] == fingerprints["subprocess"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs /bin/sh")
def test_a_script_counts_whatever_the_path_of_its_interpreter():
    command = child()["command"]
    write("run.sh", f"exec {' '.join(command)}")
    with closing(runs_of({"kind": "subprocess", "command": ["/bin/sh", "run.sh"]})) as runs:
        assert "run.sh" in [path.name for path in runs.runs[0].scorer.sources()]


def test_a_filter_leaves_no_second_copy_of_its_command_running():
    before = set(psutil.Process().children())
    write("m.py", "def score(writings): return [1] * len(writings)")
    with closing(runs_of({"kind": "filter", "by": "m.py:score", "scorer": child()})):
        assert len(set(psutil.Process().children()) - before) == 1
