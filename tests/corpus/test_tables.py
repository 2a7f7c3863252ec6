from datetime import datetime

import pyarrow
import pyarrow.parquet
import pytest

from erisk_bot.corpus import read_corpus, read_rows, read_truth
from erisk_runs.support.errors import InputError
from tests.corpus.samples import PAIR, held


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.CSV", '\ufeffNick, Text ,LABEL\r\nsubject2, "text b",0\r\n,,\r\nsubject1,text a,1\r\n'),
        ("t.csv", "My corpus\n\nnick;text;label;\nsubject1;text a;1,0;\nsubject2;text b;0,0\n"),
        ("t.tsv", "\tnick\ttext\tlabel\n0\tsubject1\ttext a\tTrue\n1\tsubject2\ttext b\tFalse\n"),
        (
            "t.jsonl",
            '{"nick": "subject1", "text": "text a", "label": 1.0, "title": NaN}\n\n'
            '{"label": "0", "text": "text b", "nick": "subject2", "date": null}',
        ),
    ],
)
def test_tables_as_people_save_them(file, name, content):
    assert held(read_corpus([file(name, content)])) == PAIR


def test_parquet_with_its_own_column_names(tmp_path):
    dates = [datetime(2020, 1, 2), datetime(2020, 1, 1)]
    table = pyarrow.table({"user": [7, 7], "body": ["b", None], "y": [True, None], "at": dates})
    pyarrow.parquet.write_table(table, path := tmp_path / "t.parquet")
    columns = {"nick": "user", "text": "body", "label": "y", "date": "at"}
    assert held(read_corpus([path], columns=columns)) == {"7": (1, ["", "b"])}
    assert read_truth(path, columns=columns) == {"7": 1}


def test_text_is_never_taken_for_a_missing_value_or_cut(file):
    long = "word " * 50_000 + "end"
    path = file("t.csv", f"nick,text\na,NA\na,null\na,\na,{long}\n")
    assert held(read_corpus([path])) == {"a": (None, ["NA", "null", "", long])}


def test_rows_come_with_the_line_that_they_start_on(file):
    path = file("t.csv", 'who,score,note\na,1,"two\nlines"\n\nb,2,\n')
    assert list(read_rows(path, ["nick", "score"], ["round"], {"nick": "who"})) == [
        (2, {"nick": "a", "score": "1"}),
        (5, {"nick": "b", "score": "2"}),
    ]


@pytest.mark.parametrize(("settling", "month"), [("25/12/2024", 2), ("12/25/2024", 1)])
def test_a_files_other_dates_settle_an_ambiguous_one(file, settling, month):
    path = file("t.csv", f"nick,text,date\na,x,01/02/2024\nb,y,{settling}\n")
    assert read_corpus([path]).users[0].writings[0].date.month == month


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "user,text\na,x", r"no column named 'nick' \(found: user, text\)"),
        ("t.csv", "nick,text,text\na,x,y", "more than one column is named 'text'"),
        ("t.csv", "nick,text\na,one, two", "line 2: 3 values under 2 columns"),
        ("t.csv", "nick,text,label\na,one\ntwo,1", "line 2: 2 values under 3 columns"),
        ("t.csv", 'nick,text\na,"open\nb,y\n', "line 2: unexpected end of data"),
        ("t.csv", "nick,text,label\na,x,1\na,y,0", "line 3: a is labelled both 0 and 1"),
        ("t.csv", "nick,text\n,x", "line 2: the nick is blank"),
        ("t.csv", "nick,text,date\na,x,01/02/2024", "line 2: the date '01/02/2024' could have"),
        ("t.csv", "nick,text\na,é".encode("cp1252"), "not UTF-8"),
        ("t.csv", "nick,text\n", "holds no writings"),
        ("t.jsonl", '{"nick": "a", "text": "x"}\n{"nick"', "line 2: not valid JSON"),
        ("t.jsonl", '{"nick": "a", "text": ["x"]}', "line 1: the text should be text"),
        ("t.parquet", "nick,text\na,x", "cannot be read as Parquet"),
    ],
)
def test_bad_tables(file, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_corpus([file(name, content)])


def test_a_named_column_must_exist(file):
    path = file("t.csv", "nick,text\na,x")
    with pytest.raises(InputError, match="no column named 'when'"):
        read_corpus([path], columns={"date": "when"})
    with pytest.raises(InputError, match="did you mean 'label'"):
        read_corpus([path], columns={"lable": "y"})


def test_a_split_column_makes_each_split_a_path(file):
    rows = "a,one,1,train", "b,two,0,Train ", "a,three,0,test", "c,four,1,test"
    path = file("rows.csv", "\n".join(["nick,text,label,Split", *rows]))
    with pytest.raises(InputError, match=r"several splits .*rows.csv.train, .*rows.csv.test"):
        read_corpus([path]).labelled()
    with pytest.raises(InputError, match="several splits"):
        read_truth(path)
    train = read_corpus([path / "train"]).labelled()
    assert [(u.nick, u.label, len(u.writings)) for u in train] == [("a", 1, 1), ("b", 0, 1)]
    assert read_truth(path / "TEST") == {"a": 0, "c": 1}
    assert len(read_corpus([path / "train", path / "test"]).labelled()) == 4
    with pytest.raises(InputError, match="no split 'tests'; did you mean 'test'"):
        read_corpus([path / "tests"])
