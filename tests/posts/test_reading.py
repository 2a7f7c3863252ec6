import json

import pyarrow
import pyarrow.parquet
import pytest

from erisk_bot.posts.reading import Columns
from erisk_bot.posts.votes import labels_of, read_voted, tally
from erisk_runs import InputError
from tests.posts.samples import write_csv, write_json
from tests.support import SHARED


def votes_in(path, content=None, **named):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    voted, task = read_voted(path, Columns(**named))
    return tally(voted, labels_of(voted, task), task)


@pytest.mark.parametrize(
    "content",
    [
        "id,text,label\n1,a,yes\n1,a,no\n1,a,yes\n2,b,no\n",
        "id,text,label\n,,(yes/no)\n1,a,yes\n1,a,no\n1,a,yes\n2,b,no\n",
        "My votes\n\nID;Text;Label\r\n1;a;yes\r\n\r\n2;b;no\r\n1.0;a; YES \r\n1;a;no\r\n1;a;\r\n"
        "2;b;NA\r\n",
    ],
)
def test_rows_of_one_post_are_its_votes(tmp_path, content):
    votes = votes_in(tmp_path / "votes.csv", content)
    assert (votes.labels, votes.counts.tolist()) == (("no", "yes"), [[1, 2], [1, 0]])
    assert not votes.several


def test_rows_without_ids_or_with_other_texts_are_other_posts(tmp_path):
    assert len(votes_in(tmp_path / "a.csv", "text,label\na,1\na,0\n").voters) == 2
    assert len(votes_in(tmp_path / "b.csv", "id,text,label\n7,a,1\n7,b,0\n").voters) == 2


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("text,label\na,x|y\nb,y\nc,[]\n", "label"),
        ('text,label\na,"[\'x\', \'y\']"\nb,"[""y""]"\nc,[]\n', "label"),
        ("text,label\na,['x' 'y']\nb,[y]\nc,[]\n", "label"),
        ("text,x,y\na,1,TRUE\nb,0,1.0\nc,0,0\nd,,\n", ["x", "Y"]),
        ("text,is_x,is_y\na,1,1\nb,0,1\nc,0,0\n", "is_*"),
    ],
)
def test_several_labels_at_once(tmp_path, content, label):
    votes = votes_in(tmp_path / "posts.csv", content, label=label)
    assert [name[-1].lower() for name in votes.labels] == ["x", "y"]
    assert votes.several and votes.counts.tolist() == [[1, 1], [0, 1], [0, 0]]


def test_lists_in_json_lines_and_parquet(tmp_path):
    rows = [{"text": "a", "label": ["x", "y"]}, {"text": "b", "label": ["y"]}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "p.parquet")
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for name in ("p.parquet", "p.jsonl"):
        assert votes_in(tmp_path / name).counts.tolist() == [[1, 1], [0, 1]]


def test_a_label_is_one_however_it_is_spelt(tmp_path):
    spellings = ["-1", "-1", "\u22121", "-1.0", "-1E+00", "sí", "sí", "SI\u0301.", "1.1", "1.10"]
    votes = votes_in(tmp_path / "p.csv", "text,label\n" + "".join(f"a,{s}\n" for s in spellings))
    assert votes.labels == ("-1", "1.1", "1.10", "sí")


def test_none_is_a_label_unless_it_is_ignored(tmp_path):
    content = "text,label\na,none\nb,1.0\nc,1\nd,1\ne,2\n"
    assert votes_in(tmp_path / "p.csv", content).labels == ("1", "2", "none")
    assert votes_in(tmp_path / "p.csv", ignore="None").counts.sum(axis=0).tolist() == [3, 1]


@pytest.mark.parametrize("keys", [("1", "2", "3"), ("4", "5", "6"), ("2_1", "2_2", "2_3")])
def test_the_rules_of_exists_three_tasks(tmp_path, keys):
    both, one = ["OBJECTIFICATION", "SEXUAL-VIOLENCE"], ["OBJECTIFICATION"]
    panels = [
        [["YES"] * 3 + ["NO"] * 3, ["DIRECT"] * 3 + ["-"] * 3, [both, one, ["UNKNOWN"], ["-"]]],
        [["YES"] * 4 + ["NO"] * 2, ["DIRECT"] * 3 + ["-", "-", "UNKNOWN"], [one, ["-"]]],
    ]
    entries = {
        str(n): {"text": "a"} | {f"labels_task{k}": v for k, v in zip(keys, panel, strict=True)}
        for n, panel in enumerate(panels)
    }
    path = write_json(tmp_path / "exist.json", entries)
    first, second, third = (votes_in(path, label=f"task{key}") for key in keys)
    assert first.hard.tolist() == votes_in(path).hard.tolist() == [[0, 0], [0, 1]]
    assert second.hard.tolist() == [[0, 0], [0, 1]]
    assert (second.shares[1].tolist(), second.parents) == ([0.4, 0.6], {"DIRECT": "YES"})
    assert third.several and third.counts[0].tolist() == [1, 2, 1]
    assert (third.hard[0].tolist(), third.decided.tolist()) == ([0, 1, 0], [True, False])


@pytest.mark.parametrize(
    ("name", "content", "named", "message"),
    [
        ("p.csv", "body,label\na,x\n", {}, "no column named 'text'.*body"),
        ("p.csv", "text,kind\na,x\n", {}, "no column named 'label'.*kind"),
        ("p.csv", "text,a\na,1\n", {"label": "is_*"}, r"no column named 'is_\*'"),
        ("p.csv", "text,a,b\na,1,0\nb,2,0\n", {"label": ["a", "b"]}, "line 3: the column 'a'"),
        ("p.csv", "text,label,split\na,x,train\nb,y,4\n", {}, "line 3: the split is '4'"),
        ("p.csv", "text,label\n", {}, "holds no posts"),
        ("p.csv", "text,label\na,\n", {}, "no post has a label"),
        ("p.xlsx", "", {}, "posts come as"),
        ("p.json", "[]", {}, "expected EXIST's JSON"),
        ("p.json", '{"7": {"tweet": "a"', {}, "line 1: not valid JSON"),
        ("p.json", '{"7": {"tweet": "a"}}', {}, "post '7'.*can only be labelled"),
        ("p.json", '{"7": {"tweet": "a", "labels_task1": ["YSE"]}}', {}, "'7': unknown.*'YSE'"),
        ("p.json", '{"7": {"tweet": "a", "labels_task1": []}}', {"label": "2"}, "no task '2'"),
    ],
)
def test_bad_input_is_named(tmp_path, name, content, named, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        votes_in(tmp_path / name, content, **named)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
def test_convabuse_as_published():
    ids = ["conv_id", "prev_agent", "prev_user", "agent"]
    votes = votes_in(SHARED / "posts/convabuse.csv", text="user", id=ids, label="is_abuse.*")
    assert (votes.counts.shape, votes.voters.sum(), votes.several) == ((4185, 5), 12_768, False)


def listed(tmp_path, cells, spell=repr, column="label"):
    rows = [{"text": f"post {n}", column: spell(cell)} for n, cell in enumerate(cells)]
    return votes_in(write_csv(tmp_path / "p.csv", rows), label=column)


@pytest.mark.parametrize("spell", [repr, json.dumps, lambda cell: repr(cell).replace(",", "")])
@pytest.mark.parametrize(
    ("cells", "counts", "voters", "several"),
    [
        ([["x", "x", "y"], ["y", None, "y"]], [[2, 1], [0, 2]], [3, 2], False),
        ([[2, 2, 5], [5, 5]], [[2, 1], [0, 2]], [3, 2], False),
        ([[["x", "y"], ["x"]], [["y"], []]], [[2, 1], [0, 1]], [2, 2], True),
        ([[[0], [1]], [[1], [1]]], [[1, 1], [0, 2]], [2, 2], False),
        ([[0, 1], [1]], [[1, 1], [0, 1]], [1, 1], True),
    ],
)
def test_a_list_holds_a_panels_votes_or_one_votes_labels(
    tmp_path, spell, cells, counts, voters, several
):
    votes = listed(tmp_path, cells, spell)
    assert (votes.counts.tolist(), votes.voters.tolist(), votes.several) == (
        counts,
        voters,
        several,
    )


def test_exists_votes_keep_their_rules_in_a_table(tmp_path):
    cells = [[["OBJECTIFICATION"], ["-"], ["UNKNOWN"]], [["-"], ["-"]]]
    votes = listed(tmp_path, cells, column="labels_task3")
    assert (votes.labels, votes.counts.tolist()) == (("NO", "OBJECTIFICATION"), [[1, 1], [2, 0]])
    assert votes.decided.tolist() == [False, True]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["[0.0, 1.0]", "[1.0, 0.0]"], r"line 2: the label is a vector, '0\.0, 1\.0'"),
        (["[0. 0. 1.]", "[1. 1. 0.]"], "is a vector"),
        (["[0.25, 0.75]", "[0.5, 0.5]"], "is a vector"),
        (["[True, False]", "[False, False]"], "is a vector"),
        (["[3, 0]", "[1, 2]", "[0, 3]"], "is a vector"),
        (["[x, y]", "[y, y]", "[x]", "[y, z]"], "line 3: this list repeats a label"),
        (["['x', 'y']", "['x', 'y"], "line 3: .*cut short"),
        (["x|x|y", "y|y|y"], "line 2: .*repeats a name, as votes do"),
        (["x|y", "y|x"], r"every post has every label \(x, y\)"),
        (["x", "[" * 99_999], "line 3: lists are nested past the limit"),
    ],
)
def test_labels_that_cannot_be_told_are_refused(tmp_path, cells, cause):
    with pytest.raises(InputError, match=cause):
        listed(tmp_path, cells, str)


def test_a_list_of_texts_is_no_post(tmp_path):
    path = write_csv(tmp_path / "p.csv", [{"text": "['a b', 'c']", "label": "x"}])
    with pytest.raises(InputError, match="line 2: the texts are lists"):
        votes_in(path)
