import re

import pytest

from benchmarks import accuracy
from tests.presets.support import TEST, TRAIN


@pytest.fixture
def benchmark(model, tmp_path, monkeypatch, capsys):
    splits = {"train.zip": TRAIN, "test.zip": TEST}
    monkeypatch.setattr(accuracy, "labelled", lambda path, truth: splits[path.name])

    def run():
        sets = [f"tokens.model={model}"]
        accuracy.main(["default", "baselines"], ["funding"], work=tmp_path, writings=6, sets=sets)
        return capsys.readouterr().out

    return run, splits


def test_results_are_measured_once_and_paired_with_the_best_baseline(benchmark):
    run, splits = benchmark
    printed = run()
    assert re.search(r"baselines .* 0\.000 \(0\.000 to 0\.000\)", printed)
    assert "not comparable" in printed
    splits.clear()
    assert run() == printed


def test_few_positives_come_with_their_share_of_the_controls():
    labels = [user.label for user in accuracy.with_few(TRAIN, 4)]
    assert sum(labels) == 4
    assert 4 / len(labels) == pytest.approx(sum(u.label for u in TRAIN) / len(TRAIN), abs=0.02)
    assert len(accuracy.with_few(TRAIN, None)) == len(TRAIN)
