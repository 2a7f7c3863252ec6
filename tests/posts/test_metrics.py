import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from erisk_runs.classifiers.metrics import hard_scores, icm, icm_soft, parents_in, soft_scores
from erisk_runs.classifiers.votes import Votes

OURS = {
    "Accuracy": "accuracy",
    "FMeasure": "macro_f1",
    "ICM": "icm",
    "ICMNorm": "icm_norm",
    "ICMSoft": "icm_soft",
    "ICMSoftNorm": "icm_soft_norm",
}
EXIST = {"YES": ["a", "b", "c", "d"], "NO": []}
DEEP = {"YES": {"x": ["a", "b"], "y": ["c", "d"]}, "NO": []}
CASES = [  # labels, several at once, hierarchy
    (["NO", "YES"], False, None),
    (["NO", *"abcd"], False, None),
    (["NO", *"abcd"], False, EXIST),
    (["NO", *"abcd"], True, EXIST),
    (["NO", *"abcd", "x"], False, DEEP),
    (["NO", *"abcd"], True, DEEP),
]


def test_the_organisers_example():
    truth, given = np.array([0, 1, 3, 5, 6]) / 6, np.array([0.1, 0.3, 0.4, 0.7, 0.9])
    found = icm_soft(np.c_[truth, 1 - truth], np.c_[given, 1 - given], ["YES", "NO"], {})
    assert found == pytest.approx((1.5087797980949944, 0.741509366036712), abs=1e-12)


def test_a_mistake_within_a_superclass_costs_less():
    truth, labels = np.eye(3, dtype=bool), ["NO", "a", "b"]
    near, far = truth[[0, 2, 2]], truth[[0, 0, 2]]
    parents = parents_in({"YES": ["a", "b"], "NO": []})
    assert icm(truth, near, labels, {}) == icm(truth, far, labels, {})
    assert icm(truth, near, labels, parents).value > icm(truth, far, labels, parents).value
    assert icm(truth, truth, labels, parents).normalised == pytest.approx(1)


def test_a_truth_with_one_label_has_no_normalised_score():
    votes = Votes.tally([[{"a"}]] * 4, ["a", "b"])
    assert soft_scores(votes, np.full((4, 2), 0.5)) == {"icm_soft": -2.0, "icm_soft_norm": None}
    assert hard_scores(votes, votes.hard)["macro_f1"] == 1


def test_a_tie_has_no_hard_label():
    votes = Votes.tally([[{"a"}, {"b"}], [{"a"}, {"a"}, {"b"}], [{"b"}]], ["a", "b"])
    assert votes.decided.tolist() == [False, True, True]
    assert replace(votes, quorum=2).decided.tolist() == [False, True, False]
    assert hard_scores(votes, np.array([[0, 1], [1, 0], [1, 0]], bool))["accuracy"] == 0.5


@pytest.mark.skipif("PYEVALL_PYTHON" not in os.environ, reason="PYEVALL_PYTHON is not set")
def test_every_score_agrees_with_pyevall(tmp_path):
    draw, cases, expected = np.random.default_rng(0), [], []

    def compare(truth, given, hierarchy, metrics, ours):
        case = {"hierarchy": hierarchy, "metrics": metrics}
        for name, values in {"truth": truth, "given": given}.items():
            run = [{"test_case": "T", "id": str(n), "value": v} for n, v in enumerate(values)]
            case[name] = str(tmp_path / f"{name}{len(cases)}.json")
            Path(case[name]).write_text(json.dumps(run))
        cases.append(case)
        expected.append({name: ours[OURS[name]] for name in metrics})

    for labels, several, hierarchy in CASES:
        leanings = draw.dirichlet(np.arange(len(labels), 0, -1) / 6, 40)
        panels = [
            [set(draw.choice(labels, draw.integers(1, 3) if several else 1, p=p)) for _ in range(6)]
            for p in leanings
        ]
        votes = replace(Votes.tally(panels, labels), quorum=3, parents=parents_in(hierarchy or {}))
        guess = 0.7 * votes.shares + 0.3 * draw.dirichlet([0.3] * len(labels), len(panels))
        guess[::4] = votes.shares[::-4]  # exact zeros and ones, and gross mistakes
        chosen = np.eye(len(labels), dtype=bool)[guess.argmax(axis=1)] | (several & (guess > 0.3))

        soft = [[dict(zip(labels, r, strict=True)) for r in m] for m in (votes.shares, guess)]
        compare(*soft, hierarchy, ["ICMSoft", "ICMSoftNorm"], soft_scores(votes, guess))
        hard = [
            [np.array(labels)[row].tolist() if several else labels[row.argmax()] for row in rows]
            for rows in (votes.hard[votes.decided], chosen[votes.decided])
        ]
        metrics = ["FMeasure", "ICM", "ICMNorm", *([] if several else ["Accuracy"])]
        compare(*hard, hierarchy, metrics, hard_scores(votes, chosen))

    (tmp_path / "cases.json").write_text(json.dumps(cases))
    script = Path(__file__).with_name("pyevall_scores.py")
    command = [os.environ["PYEVALL_PYTHON"], script, "cases.json"]
    theirs = json.loads(subprocess.check_output(command, cwd=tmp_path).splitlines()[-1])
    assert theirs == [pytest.approx(scores, abs=1e-9, rel=0) for scores in expected]
