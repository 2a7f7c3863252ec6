import json
import shutil

import numpy as np
import pytest
from structlog.testing import capture_logs

from erisk_bot import posts
from erisk_bot.posts.reading import Columns
from erisk_bot.posts.training import ENGLISH, MULTILINGUAL, _usual
from erisk_bot.posts.votes import read_voted
from erisk_runs import InputError, Writing
from erisk_runs.classifiers import load_classifier
from erisk_runs.classifiers.rule import Rule
from erisk_runs.classifiers.votes import Votes
from erisk_runs.core.stage import Batch
from erisk_runs.runs_file import read_runs
from tests.posts.samples import QUICK, exist, marked, read_lines, write_csv, write_json
from tests.support import bot


def test_the_three_commands(tmp_path):
    rows = marked(split="train") + marked(18, split="dev") + marked(27, split="test")
    write_csv(tmp_path / "p.csv", [{"Body": row.pop("text"), **row} for row in rows])

    def run(*arguments):
        code, out, err = bot("posts", *arguments, cwd=tmp_path)
        assert code == 0, err
        return out

    options = ["--classifier", "linguistic", "--set", "learning_rate=0.01", "--json"]
    trained = json.loads(run("train", "p.csv", "--text", "body", *options))
    assert (trained["posts"], trained["held_out"]) == (90, 18)
    assert "135" in run("label", "p.csv", "out.csv")
    scores = json.loads(run("evaluate", "p.csv", "--json"))
    assert (scores["split"], scores["posts"], scores["macro_f1"]) == ("test", 27, 1)
    written = posts.evaluate(tmp_path / "p.csv", predictions=tmp_path / "out.csv", text="body")
    assert written["icm_soft"] == pytest.approx(scores["icm_soft"], abs=1e-3)


def test_an_encoder_of_ones_own_takes_no_other_setting(tmp_path, topic_encoder):
    path, settings = write_csv(tmp_path / "p.csv", marked(9)), {"model": topic_encoder["model"]}
    posts.train(path, tmp_path / "m", settings=settings)
    trained = load_classifier(tmp_path / "m")
    assert (trained.kind, trained.frozen_layers, trained.epochs) == ("fine-tuned", 0, 20)


def test_test_posts_change_nothing(tmp_path):
    train, weights = marked(split="train"), []
    for n, rows in enumerate([train, train + marked(30, split="TEST", label="other")]):
        posts.train(write_csv(tmp_path / f"{n}.csv", rows), tmp_path / str(n), classifier=QUICK)
        weights.append((tmp_path / str(n) / "weights.safetensors").read_bytes())
    assert weights[0] == weights[1]


@pytest.mark.parametrize(
    ("options", "share"),
    [({}, 0.75), ({"settings": {"loss": "squared"}}, 0.75), ({"hard": True}, 1)],
)
def test_votes_teach_their_shares_and_hard_labels_the_majority(tmp_path, options, share):
    rows = [
        {"id": n, "text": "so" + "!" * (n % 2), "label": "ab"[(n + (vote == 0)) % 2]}
        for n in range(200)
        for vote in range(4)
    ]
    path, out = write_csv(tmp_path / "votes.csv", rows), tmp_path / "out.jsonl"
    assert posts.train(path, tmp_path / "m", classifier=QUICK, **options)["votes"] == 720
    posts.label(path, out, tmp_path / "m")
    assert read_lines(out)[0]["p_a"] == pytest.approx(share, abs=0.06)
    if share < 1:
        assert posts.evaluate(path, tmp_path / "m", snap=4)["icm_soft_norm"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("task", "value"),
    [("1", "YES"), ("2", "DIRECT"), ("3", ["OBJECTIFICATION", "SEXUAL-VIOLENCE"])],
)
def test_from_exists_files_to_its_run_files(tmp_path, task, value):
    truth, model = write_json(tmp_path / "training.json", exist()), tmp_path / "m"
    dev = write_json(tmp_path / "dev.json", exist(20))
    test = write_json(tmp_path / "test.json", exist(labelled=False))
    assert posts.train(truth, model, classifier=QUICK, label=task, dev=dev)["held_out"] == 20

    posts.label(test, hard := tmp_path / "hard.json", model, test_case="EXIST2025")
    run = json.loads(hard.read_text())
    assert len(run) == 80 and run[3] == {"test_case": "EXIST2025", "id": "103", "value": value}
    scores = posts.evaluate(truth, predictions=hard, label=task)
    assert scores["icm_norm"] == pytest.approx(1) and "icm_soft" not in scores

    posts.label(test, soft := tmp_path / "soft.json", model, snap=6)
    shares = np.array([list(entry["value"].values()) for entry in json.loads(soft.read_text())])
    assert shares * 6 == pytest.approx(np.rint(shares * 6))
    scores = posts.evaluate(truth, predictions=soft, label=task)
    assert scores["icm_soft"] == pytest.approx(posts.evaluate(truth, model, snap=6)["icm_soft"])
    assert "accuracy" not in scores


def test_a_likely_slip_is_logged_with_its_row(tmp_path):
    path = write_csv(tmp_path / "p.csv", marked() + marked(1, id="new", label="clam"))
    with capture_logs() as logs:
        posts.train(path, tmp_path / "m", classifier=QUICK)
    [warning] = [entry for entry in logs if entry["log_level"] == "warning"]
    assert (warning["label"], warning["place"]) == ("'clam'", f"{path}, line 92")


def test_a_rare_label_gets_a_lower_bar():
    votes = Votes.tally([[{"common"}]] * 180 + [[{"rare"}]] * 20, ["common", "rare"])
    found = np.array([[0.95, 0.05]] * 180 + [[0.6, 0.4]] * 20)
    plain = Rule.plain(votes)
    assert not plain.decide(found)[:, 1].any()
    assert (plain.tuned(votes, found).decide(found) == votes.hard).all()
    assert plain.tuned(votes.take(np.arange(150, 200)), found[150:]) == plain


def test_a_posts_model_scores_a_campaigns_writings(tmp_path, marks_model):
    shutil.copytree(marks_model, tmp_path / "posts-model")
    (tmp_path / "runs.toml").write_text(
        '[[run]]\nname = "loud"\npolicy = { kind = "threshold", threshold = 0.5 }\n'
        'scorer = { kind = "classify", classifier = "posts-model", label = "loud", cache = false }'
    )
    [scorer] = [
        stage for stage in read_runs(tmp_path / "runs.toml").names if stage.kind == "classify"
    ]
    writings = [Writing("a", 0, text="more tea today!!"), Writing("b", 0, text="more tea today.")]
    loud, calm = scorer.step(Batch(writings)).scores
    assert loud > 0.5 > calm


def test_a_folder_is_replaced_only_if_it_is_a_model_and_on_request(tmp_path, marks_model):
    path = write_csv(tmp_path / "p.csv", marked())
    shutil.copytree(marks_model, model := tmp_path / "m")
    with pytest.raises(InputError, match="--overwrite"):
        posts.train(path, model, classifier=QUICK)
    with pytest.raises(InputError, match="is no posts model"):
        posts.train(path, tmp_path, classifier=QUICK, overwrite=True)
    posts.train(path, model, classifier=QUICK, ignore="calm", overwrite=True)
    assert len(posts.evaluate(path, model)["labels"]) == 2
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["m", "p.csv"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (marked(label="calm"), {}, "at least two labels"),
        (marked(text=""), {}, "every post is blank"),
        (marked(split="test"), {}, "no post to train on"),
        (marked(split="train") + marked(1, split="dev", label="odd"), {}, "line 92: unknown label"),
        (marked(), {"settings": {"epoch": 1}}, "did you mean 'epochs'"),
        (marked(), {"classifier": "lingustic"}, "did you mean 'linguistic'"),
        (marked(), {"classifier": "missing.toml"}, "missing.toml: No such file"),
        (marked(), {"classifier": {"kind": "fine-tuned", "model": "/no/such"}}, "load.*/no/such"),
        (marked(image="a.png"), {"classifier": "clip-product"}, "line 2: cannot read.*a.png"),
    ],
)
def test_bad_input_is_named_and_leaves_no_model(tmp_path, rows, options, message):
    path = write_csv(tmp_path / "p.csv", rows)
    with pytest.raises(InputError, match=message):
        posts.train(path, tmp_path / "m", **{"classifier": QUICK} | options)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("column", "languages", "encoder"),
    [
        ("lang", ["en", "", "NA", "EN-gb"], ENGLISH),
        ("Lang", ["en", "es"], MULTILINGUAL),
        ("language", ["English", "Spanish"], MULTILINGUAL),
        ("offensive_language", ["yes", "no"], ENGLISH),
    ],
)
def test_the_usual_encoder_follows_the_languages_that_are_named(
    column, languages, encoder, tmp_path
):
    rows = [{"text": f"post {n}", "label": n % 2, column: name} for n, name in enumerate(languages)]
    voted, _ = read_voted(write_csv(tmp_path / "posts.csv", rows), Columns())
    assert _usual(voted, pictures=False, own_model=False)["model"] == encoder["model"]
