import pytest

from benchmarks import accuracy
from tests.presets.support import TEST, TRAIN


@pytest.fixture
def benchmark(model, tmp_path, monkeypatch, capsys):
    splits = {"train.zip": TRAIN, "test.zip": TEST}
    monkeypatch.setattr(accuracy, "labelled", lambda path: splits[path.name])

    def run(folds=0):
        sets = [f"tokens.model={model}"]
        accuracy.main(["default+description"], ["mood"], work=tmp_path, folds=folds, sets=sets)
        return capsys.readouterr().out

    return run, splits


def test_a_result_is_measured_once(benchmark):
    run, splits = benchmark
    printed = run()
    assert "mood, test: decisions" in printed
    assert "not comparable" in printed
    splits.clear()
    assert run() == printed


def test_cross_validation_leaves_test_unread(benchmark):
    run, splits = benchmark
    del splits["test.zip"]
    assert "Mean of mood; train, in 2 folds" in run(folds=2)


def test_cross_validation_plays_each_user_once_without_training_on_them(benchmark, tmp_path):
    folds = [[{u.nick for u in side} for side in split] for split in accuracy.splits(tmp_path, 3)]
    assert sorted(nick for _, held in folds for nick in held) == [user.nick for user in TRAIN]
    assert not any(seen & held for seen, held in folds)
