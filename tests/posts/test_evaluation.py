import shutil

import pytest

from erisk_bot import posts
from erisk_runs import InputError
from tests.posts.samples import marked, write_csv, write_json


@pytest.fixture
def truth(tmp_path):
    return write_csv(tmp_path / "truth.csv", marked(9))


def run_of(rows):
    return [{"test_case": "T", "id": row["id"], "value": row["label"]} for row in rows]


def test_predictions_are_found_in_any_order_and_a_hierarchy_softens_mistakes(tmp_path, truth):
    run = run_of(marked(9))[::-1]
    run[0]["value"] = "LOUD"  # for "unsure"
    path = write_json(tmp_path / "run.json", run)
    flat = posts.evaluate(truth, predictions=path)
    assert flat["accuracy"] == pytest.approx(8 / 9)
    assert flat["macro_f1"] == pytest.approx((1 + 6 / 7 + 4 / 5) / 3)
    tree = write_json(tmp_path / "tree.json", {"marked": ["loud", "unsure"], "calm": []})
    assert posts.evaluate(truth, predictions=path, hierarchy=tree)["icm"] > flat["icm"]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (run_of(marked(8)), "lacks 1 of the posts.*truth.csv, line 10"),
        (run_of(marked(9) + marked(1)), "entry 10: the id 'p0' comes twice"),
        (run_of(marked(9, label="odd")), "entry 1: unknown label 'odd'"),
        (run_of(marked(9, label={"calm": 2, "loud": 0, "unsure": 0})), "entry 1: '2' is no prob"),
        ([{"id": "p0"}], "entry 1: expected an object"),
        ({}, "a run file is a list"),
    ],
)
def test_a_bad_run_file_is_named(tmp_path, truth, run, message):
    with pytest.raises(InputError, match=message):
        posts.evaluate(truth, predictions=write_json(tmp_path / "run.json", run))


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (["calm"], "looks like"),
        ({"calm": ["calm"]}, "more than one place"),
        ({"marked": ["loud", "unsure"]}, "lacks 'calm'"),
    ],
)
def test_a_bad_hierarchy_is_named(tmp_path, truth, marks_model, tree, message):
    with pytest.raises(InputError, match=f"tree.json: .*{message}"):
        posts.evaluate(truth, marks_model, hierarchy=write_json(tmp_path / "tree.json", tree))


def test_a_label_that_the_model_lacks_is_named_with_its_row(tmp_path, marks_model):
    path = write_csv(tmp_path / "p.csv", marked(2) + marked(1, label="cross"))
    with pytest.raises(InputError, match=r"p\.csv, line 4: unknown label 'cross'"):
        posts.evaluate(path, marks_model)


@pytest.mark.parametrize("name", ["posts.json", "classifier.json", "weights.safetensors"])
def test_a_damaged_model_is_named(tmp_path, truth, marks_model, name):
    shutil.copytree(marks_model, tmp_path / "m")
    (tmp_path / "m" / name).write_text("{")
    with pytest.raises(InputError, match="damaged"):
        posts.evaluate(truth, tmp_path / "m")
