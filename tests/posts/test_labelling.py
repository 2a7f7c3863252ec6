import json

import pytest
from filelock import FileLock

from erisk_bot import posts
from erisk_bot.posts.labelling import CHUNK
from erisk_runs import InputError
from erisk_runs.classifiers.integration import Linguistic
from tests.classifiers.support import tiny_nli
from tests.posts.samples import marked, read_csv, read_lines, write_csv
from tests.support import finish, start_bot, wait_until


def test_columns_are_kept_and_text_stays_text(tmp_path, marks_model):
    texts = ['=SUM(A1);"x"\n@y', "", "¿señal?? 🙂", "long " * 50_000]
    rows = [{"note": "-1.5", "text": text, "label": "calm"} for text in texts]
    path = write_csv(tmp_path / "p.csv", rows, delimiter=";")
    posts.label(path, tmp_path / "out.csv", marks_model)
    posts.label(path, tmp_path / "out.jsonl", marks_model)
    table, lines = read_csv(tmp_path / "out.csv"), read_lines(tmp_path / "out.jsonl")
    added = ["predicted", "certainty", "p_calm", "p_loud", "p_unsure"]
    assert list(table[0]) == list(lines[0]) == [*rows[0], *added]
    assert [line["text"] for line in lines] == texts
    assert [row["text"] for row in table] == [f"'{texts[0]}", *texts[1:]]
    assert table[0]["note"] == "-1.5"
    assert posts.evaluate(path, predictions=tmp_path / "out.csv")["posts"] == 4


def test_the_least_certain_can_come_first(tmp_path, marks_model):
    rows = [*marked(9), {"id": "torn", "text": "more tea today!!??", "label": ""}]
    path = write_csv(tmp_path / "p.csv", rows)
    posts.label(path, tmp_path / "plain.jsonl", marks_model)
    posts.label(path, tmp_path / "sorted.jsonl", marks_model, uncertain_first=True)
    plain, reordered = read_lines(tmp_path / "plain.jsonl"), read_lines(tmp_path / "sorted.jsonl")
    assert reordered == sorted(plain, key=lambda row: row["certainty"])
    assert reordered[0]["id"] == "torn"


def test_a_killed_command_leaves_no_output_and_carries_on(tmp_path, marks_model):
    path, out = write_csv(tmp_path / "p.csv", marked(20 * CHUNK)), tmp_path / "out.csv"
    checkpoint = tmp_path / "out.csv.unfinished"
    process = start_bot("posts", "label", path, out, "--model", marks_model)
    wait_until(lambda: checkpoint.exists() and checkpoint.stat().st_size > 2 * 24 * CHUNK)
    process.kill()
    finish(process)
    assert not out.exists()
    posts.label(path, out, marks_model)
    rows = read_csv(out)
    assert len(rows) == 20 * CHUNK and all(row["predicted"] == row["label"] for row in rows)
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["out.csv", "p.csv"]


@pytest.mark.parametrize(("edited", "again"), [(False, [CHUNK, 9]), (True, [CHUNK, CHUNK, 9])])
def test_finished_work_is_kept_for_the_same_posts(
    tmp_path, marks_model, monkeypatch, edited, again
):
    rows, out, calls, predict = marked(2 * CHUNK + 9), tmp_path / "out.csv", [], Linguistic.predict

    def counting(self, batch):
        calls.append(len(batch))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return predict(self, batch)

    monkeypatch.setattr(Linguistic, "predict", counting)
    with pytest.raises(KeyboardInterrupt):
        posts.label(write_csv(tmp_path / "p.csv", rows), out, marks_model)
    with (tmp_path / "out.csv.unfinished").open("ab") as file:
        file.write(b"half a write")
    path = write_csv(tmp_path / "p.csv", rows[::-1] if edited else rows)
    posts.label(path, out, marks_model)
    assert calls[2:] == again
    posts.label(path, tmp_path / "whole.csv", marks_model)
    assert out.read_bytes() == (tmp_path / "whole.csv").read_bytes()


@pytest.mark.parametrize("changed", [marked(8), marked(10), marked(9)[::-1]])
def test_a_file_that_changes_meanwhile_is_refused(tmp_path, marks_model, monkeypatch, changed):
    path, predict = write_csv(tmp_path / "p.csv", marked(9)), Linguistic.predict
    monkeypatch.setattr(Linguistic, "predict", lambda *a: write_csv(path, changed) and predict(*a))
    with pytest.raises(InputError, match="changed"):
        posts.label(path, tmp_path / "out.csv", marks_model)
    assert not (tmp_path / "out.csv").exists()


def test_a_run_file_has_each_post_once(tmp_path, marks_model):
    posts.label(write_csv(tmp_path / "p.csv", marked(2) * 2), tmp_path / "run.json", marks_model)
    assert [entry["id"] for entry in json.loads((tmp_path / "run.json").read_text())] == [
        "p0",
        "p1",
    ]


@pytest.mark.parametrize(
    ("rows", "name", "message"),
    [
        (marked(2), "p.csv", "is the file to be labelled"),
        (marked(2), "out.xlsx", "should end in"),
        (marked(2), "nowhere/out.csv", "a folder that exists"),
        (marked(2, predicted="x"), "out.csv", "has the column predicted"),
        ([{"text": "a"}], "run.json", "line 2: a run file needs each post's id"),
        (marked(2, id="1"), "run.json", "line 3: another post has the same id"),
    ],
)
def test_bad_input_is_named(tmp_path, marks_model, rows, name, message):
    with pytest.raises(InputError, match=message):
        posts.label(write_csv(tmp_path / "p.csv", rows), tmp_path / name, marks_model)
    assert read_csv(tmp_path / "p.csv") == rows
    assert name == "p.csv" or not (tmp_path / name).exists()


def test_one_process_to_an_output(tmp_path, marks_model):
    path = write_csv(tmp_path / "p.csv", marked(2))
    with FileLock(tmp_path / ".out.csv.lock"), pytest.raises(InputError, match="another process"):
        posts.label(path, tmp_path / "out.csv", marks_model)


def test_descriptions_alone_label_posts(tmp_path, topic_encoder):
    tiny_nli(tmp_path / "nli", topic_encoder["model"])
    model, path = tmp_path / "topics.toml", write_csv(tmp_path / "p.csv", marked(6))
    model.write_text('kind = "zero-shot"\nmodel = "nli"\ndescriptions = { a = "tea", b = "rain" }')
    posts.label(path, tmp_path / "out.jsonl", model)
    rows = read_lines(tmp_path / "out.jsonl")
    assert [row["p_a"] + row["p_b"] for row in rows] == pytest.approx([1] * 6)
    assert len({row["p_a"] for row in rows}) > 1
    model.write_text('kind = "linguistic"')
    with pytest.raises(InputError, match="a model is a folder"):
        posts.label(path, tmp_path / "out.jsonl", model)
