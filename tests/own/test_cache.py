from dataclasses import replace
from pathlib import Path

import pytest

from erisk_bot import api
from erisk_runs import InputError
from erisk_runs.core.stage import Batch
from tests.own.support import play, runs_of, scores, user, write
from tests.processes import restart

USERS = [user("a", "x", "xx"), user("b", "xxx", "xxxx"), user("c", "xxxxx")]
LOGGED = """
import time
from pathlib import Path

def score(writings, pause=0):
    if Path("stop").exists() and writings[0].text == Path("stop").read_text():
        raise KeyboardInterrupt
    time.sleep(pause)
    with open("scored", "a") as log:
        print(*(w.text for w in writings), file=log)
    return [len(w.text) for w in writings]
"""


def scored():
    """The texts that were scored since the last call."""
    Path("scored").touch()
    texts = Path("scored").read_text().split()
    Path("scored").unlink()
    return texts


def cached(kind="m.py:score", **settings):
    return runs_of({"kind": kind, "cache": True, **settings})


def test_a_teams_code_is_cached_only_when_it_says_so():
    write("m.py", LOGGED)
    for settings, again in [({}, 5), ({"cache": True}, 0)]:
        slow = {"kind": "m.py:score", "pause": 0.01, **settings}
        assert play(runs_of(slow), USERS) == [[1, 3, 5], [2, 4, 5]]
        assert len(scored()) == 5
        assert play(runs_of(slow | {"batch": 1}), USERS) == [[1, 3, 5], [2, 4, 5]]
        assert len(scored()) == again


def test_a_slow_scorer_gets_one_hint(monkeypatch, capsys):
    monkeypatch.setattr("erisk_runs.core.cached.HINT_SECONDS", 0.001)
    write("m.py", LOGGED)
    play(runs_of({"kind": "m.py:score", "pause": 0.01}), USERS)
    assert "".join(capsys.readouterr()).count("cache = true") == 1


def test_a_scorer_with_state_is_never_cached():
    write("m.py", "def score(ws, states): return [len(state) for state in states]")
    assert play(cached(), USERS) == [[0, 0, 0]] * 2
    assert not Path("cache").exists()


@pytest.mark.parametrize("form", ["array", "csr_matrix"])
def test_vectors_are_cached_under_their_inputs_too(form):
    write(
        "m.py",
        LOGGED
        + f"""
from numpy import array
from scipy.sparse import csr_matrix

def times(writings, k): return [k] * len(writings)
def embed(writings, factor): return {form}([[n * f, 0] for n, f in zip(score(writings), factor)])
def head(writings, vectors): return vectors @ array([1, 1])
""",
    )
    for k, work in [(1, 5), (1, 0), (2, 5)]:
        factor = {"kind": "m.py:times", "k": k}
        embed = {"kind": "m.py:embed", "cache": True, "inputs": {"factor": factor}}
        runs = runs_of({"kind": "m.py:head", "inputs": {"vectors": embed}})
        assert play(runs, USERS)[-1] == [2 * k, 4 * k, 5 * k]
        assert len(scored()) == work


def test_a_replay_of_the_models_reads_what_training_scored():
    write("m.py", LOGGED)
    users = [user(f"u{n}", "x", "xx", label=n % 2) for n in range(4)]
    api.train(users, cached())
    assert len(scored()) == 8
    api.replay(users)
    assert scored() == []


def test_an_interrupted_round_carries_on():
    write("m.py", LOGGED)
    write("stop", "xxxx")
    with pytest.raises(KeyboardInterrupt):
        play(cached(batch=1), USERS)
    assert scored() == ["x", "xxx", "xxxxx", "xx"]
    Path("stop").unlink()
    assert play(cached(batch=1), USERS) == [[1, 3, 5], [2, 4, 5]]
    assert scored() == ["xxxx"]


@pytest.mark.parametrize("kind", ["m.py:score", "m:score"])
@pytest.mark.parametrize("changed", ["m.py", "near.py", "pack/far.py", "data.txt", "setting"])
def test_no_change_reads_stale_scores(kind, changed):
    write("data.txt", "1")
    write("pack/__init__.py", "")
    write("pack/far.py", "FAR = 1")
    write("near.py", "from pack import far\nNEAR = 1 * far.FAR * int(open('data.txt').read())")
    write("m.py", "import near\ndef score(ws, k): return [1 * k * near.NEAR for w in ws]")
    assert scores(cached(kind, k=1, files=["data.txt"]), "x") == [1]
    if changed != "setting":
        write(changed, Path(changed).read_text().replace("1", "2"))
    if changed.endswith(".py"):
        with pytest.raises(InputError, match=f"{changed} has changed .* restart Python"):
            cached(kind, k=1, files=["data.txt"])
        restart()
    k = 2 if changed == "setting" else 1
    assert scores(cached(kind, k=k, files=["data.txt"]), "x") == [2]


def test_by_default_a_change_in_an_undeclared_file_shows():
    code = "import time\ndef k(): return int(open('k').read())\n"
    write("m.py", code + "def score(ws): return [time.sleep(0.01) or k()*len(w.text) for w in ws]")
    for k in (1, 2):
        write("k", str(k))
        assert play(runs_of("m.py:score"), USERS) == [[k, 3 * k, 5 * k], [2 * k, 4 * k, 5 * k]]


def test_an_edit_after_loading_does_not_file_old_scores_under_new_code():
    write("m.py", "def score(ws): return [1 for w in ws]")
    loaded = cached()
    write("m.py", "def score(ws): return [2 for w in ws]")
    assert scores(loaded, "x") == [1]
    restart()
    assert scores(cached(), "x") == [2]


def test_two_projects_keep_their_own_neighbours():
    for number in (1, 2):
        write(f"p{number}/near.py", f"N = {number}")
        write(f"p{number}/m.py", "from near import N\ndef score(ws): return [N for w in ws]")
    assert [scores(cached(f"p{n}/m.py:score"), "x") for n in (1, 2, 1)] == [[1], [2], [1]]


@pytest.mark.parametrize(
    "code",
    [
        "def score(ws, histories): return [sum(len(w.text) for w in h) for h in histories]",
        """
        def score(ws, states):
            for w, state in zip(ws, states):
                state["sum"] = state.get("sum", 0) + len(w.text)
            return [state["sum"] for state in states]
        """,
    ],
)
def test_the_same_writing_after_another_past_is_scored_again(code):
    write("m.py", code)
    assert play(cached(), [user("a", "x", "xx")]) == [[1], [3]]
    assert play(cached(), [user("a", "xxxxx", "xx")]) == [[5], [7]]
    assert play(cached(), [user("a", "x", "xx", "x")]) == [[1], [3], [4]]


def test_histories_that_end_in_one_object_are_told_apart():
    write("m.py", "def score(ws, histories): return [len(h[0].text) for h in histories]")
    scorer, (first, last) = cached().runs[0].scorer, USERS[0].writings
    for text in ("x", "xxx"):
        batch = Batch([last], histories=[[replace(first, text=text), last]])
        assert scorer.step(batch).scores.tolist() == [len(text)]


def test_a_function_object_is_never_cached():
    assert [scores(cached(lambda ws, n=n: [n]), "x") for n in (1, 2)] == [[1], [2]]


def test_a_damaged_cache_costs_only_time():
    write("m.py", LOGGED)
    scores(cached(), "xx")
    [file] = Path("cache").iterdir()
    file.write_bytes(b"not a database" * 100)
    assert scores(cached(), "xx") == [2]
