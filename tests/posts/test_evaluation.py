import shutil
import subprocess
import sys

import pytest

from erisk_bot import posts
from erisk_runs import InputError
from tests.posts.samples import exist, marked, write_csv, write_json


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


def test_a_run_file_of_2023_has_hard_and_soft_labels(tmp_path):
    truth = write_json(tmp_path / "dev.json", exist(4))
    soft = [{"YES": 0.1, "NO": 0.9}, *[{"YES": 0.8, "NO": 0.2}] * 3]
    hard = ["NO", "YES", "YES", "NO"]
    run = {100 + n: {"hard_label": hard[n], "soft_label": soft[n]} for n in range(4)}
    scores = posts.evaluate(truth, predictions=write_json(tmp_path / "2023.json", run))
    later = write_json(
        tmp_path / "2024.json", [{"id": 100 + n, "value": soft[n]} for n in range(4)]
    )
    assert scores["accuracy"] == 0.75
    assert scores["icm_soft"] == posts.evaluate(truth, predictions=later)["icm_soft"]


@pytest.mark.parametrize("header", ["id,label", "My run\n\nid_EXIST,Prediction", "ID,predicted"])
def test_predictions_by_id_alone(tmp_path, header):
    (path := tmp_path / "run.csv").write_text(f"{header}\n103,NO\n102,YES\n101.0,yes\n100,NO")
    truth = write_json(tmp_path / "dev.json", exist(4))
    assert posts.evaluate(truth, predictions=path)["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label,pred\np0,calm,loud", "could be label, pred; name their column 'predicted'"),
        ("id,label\np0,calm\np0,loud", "line 3: this post has another answer"),
        ("id,label" + "".join(f"\np{n}," for n in range(9)), "every answer is blank"),
        ("id,score\np0,1", "no column named 'predicted' or 'label'"),
        ("label\ncalm", "no column named 'id' or 'text'"),
    ],
)
def test_a_bad_table_of_predictions_is_named(tmp_path, truth, content, message):
    (path := tmp_path / "run.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        posts.evaluate(truth, predictions=path)


def test_ids_that_different_posts_share_match_no_prediction(tmp_path):
    truth = write_csv(tmp_path / "truth.csv", marked(9, id="same"))
    with pytest.raises(InputError, match=r"line 3: .*goes by ids"):
        posts.evaluate(truth, predictions=write_json(tmp_path / "run.json", run_of(marked(1))))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda truth: posts.train([{"text": "a"}]), "posts should be a path, not list"),
        (lambda truth: posts.train(truth, classifier=len), "classifier .* should be a path"),
        (lambda truth: posts.train(truth, lable="kind"), "did you mean 'label'"),
        (lambda truth: posts.label(truth, None), "out should be a path"),
        (lambda truth: posts.evaluate(truth, predictions={"p0": "calm"}), "should be a path"),
    ],
)
def test_wrong_types_are_named(truth, call, message):
    with pytest.raises(InputError, match=message):
        call(truth)


def test_scoring_predictions_loads_no_model_library(truth):
    program = (
        "import sys; from erisk_bot import posts\n"
        "scores = posts.evaluate(sys.argv[1], predictions=sys.argv[1])\n"
        "print(scores['accuracy'], {'torch', 'transformers'} & sys.modules.keys())"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, truth], text=True) == "1.0 set()\n"
    )
