import csv
import gzip
import io
import json
from compression import zstd
from datetime import datetime

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erisk_bot.corpus import read_corpus, read_truth
from erisk_bot.formats import files
from erisk_bot.formats.tables import read_rows
from erisk_bot.formats.values import opens_list, parse_list
from erisk_runs.support.errors import InputError
from tests.corpus.samples import PAIR, held

MARKS = "np.str_({0!r})", "u{0!r}", "{1!r}"  # of strings, by NumPy 2 and Python 2, and of bytes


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
    assert list(read_rows(path, ["nick", "score"], ["round"], {"nick": ["who"]})) == [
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
        ("t.jsonl", '{"nick": "a", "text": [{}]}', "line 1: the text should be text"),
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
    with pytest.raises(InputError, match="no column named 'risk'"):
        read_truth(file("u.csv", "nick,label\na,1"), columns={"label": "risk"})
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


def table(file, rows, name="t.csv"):
    text = io.StringIO()
    csv.writer(text, delimiter="\t" if name.endswith("tsv") else ",").writerows(rows)
    return file(name, text.getvalue())


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab '\"\\[],\n🙂", max_size=6), min_size=1, max_size=4))
def test_a_list_of_strings_survives_every_spelling(posts):
    marked = (", ".join(mark.format(p, p.encode()) for p in posts) for mark in MARKS)
    spellings = repr(posts), repr(tuple(posts)), json.dumps(posts), *map("[{}]".format, marked)
    for spelt in *spellings, str(np.array(posts, dtype=object)):
        assert opens_list(spelt)
        assert parse_list(spelt) == posts


@pytest.mark.parametrize("spell", [repr, json.dumps])
def test_a_cell_may_hold_a_users_posts(file, spell):
    rows = [["ann", spell(["it's 🙂", "b, c"])], ["bob", spell([["d", None], ["e"]])]]
    path = table(file, [["nick", "text"], *rows, ["bob", "[]"], ["cy", spell(["f"])]])
    assert held(read_corpus(path)) == {
        "ann": (None, ["it's 🙂", "b, c"]),
        "bob": (None, ["d", "", "e"]),
        "cy": (None, ["f"]),
    }


def test_listed_posts_take_listed_dates_and_titles(file):
    row = {
        "nick": "a",
        "text": ["y", "x"],
        "date": ["2020-02-01", "2020-01-01"],
        "title": ["T", ""],
    }
    (user,) = read_corpus(file("t.jsonl", json.dumps(row))).users
    assert [(w.date.month, w.title, w.text) for w in user.writings] == [(1, "", "x"), (2, "T", "y")]
    with pytest.raises(InputError, match="line 1: 2 posts, but 1 dates"):
        read_corpus(file("t.jsonl", json.dumps(row | {"date": ["2020-01-01"]})))


@pytest.mark.parametrize("date", ["2020-01-01", 1_500_000_000])
def test_posts_paired_with_dates_are_refused(file, date):
    posts = [[date, "x y"], [date, "z w"]]
    lines = file("t.jsonl", json.dumps({"nick": "a", "text": posts}))
    for path in lines, table(file, [["nick", "text"], ["a", repr(posts)]]):
        with pytest.raises(InputError, match=r"paired with dates|lists of posts"):
            read_corpus(path)


def test_a_missing_value_does_not_hide_the_next_columns_text(file):
    path = file("t.csv", "nick,body,selftext\na,NA,x\na,nan,y\na,,None")
    assert held(read_corpus(path, columns={"text": "body"})) == {"a": (None, ["x", "y", "None"])}


def test_brackets_among_plain_texts_stay_text(file):
    texts = ["[8]", "[deleted]", "[]", "['quoted']", '["So" he said](link)']
    path = table(file, [["nick", "text"], *(["a", text] for text in texts)])
    assert held(read_corpus(path)) == {"a": (None, texts)}


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("['one', 'cut sh", "line 2: .*cut short"),
        ("['one' ... 'last']", "line 2: .*cut short"),
        ("[{'text': 'one'}]", "line 2: .*this is none"),
        ("plain words", "line 2: .*this is none"),
        pytest.param("[" * 99_999 + "'a', 'b'", "line 2: .*past the limit of 10", id="deep"),
        pytest.param(repr(["word"] * 300), "lists of single words", id="tokens"),
    ],
)
def test_a_bad_cell_among_lists_is_refused(file, cell, cause):
    rows = [["nick", "text"], ["a", cell], ["b", "['x', 'y']"], ["c", "['z']"]]
    with pytest.raises(InputError, match=cause):
        read_corpus(table(file, rows))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "nick,one,two\na,x,\na, ,y\na,z,unused"),
        (
            "t.jsonl",
            '{"nick": "a", "one": "x"}\n{"nick": "a", "one": NaN, "two": "y"}\n'
            '{"nick": "a", "two": "z"}',
        ),
    ],
)
def test_of_several_columns_the_first_with_a_value_counts(file, name, content):
    path = file(name, content)
    assert held(read_corpus(path, columns={"text": ["one", "two"]})) == {"a": (None, list("xyz"))}
    with pytest.raises(InputError, match="no column named 'tow'"):
        read_corpus(path, columns={"text": ["one", "tow"]})


def test_reddits_two_columns_of_text_go_together(file):
    path = file("t.csv", "nick,title,selftext,body\na,,,x\na,T,y,")
    assert held(read_corpus(path, columns={"text": "body"})) == {"a": (None, ["x", "y"])}


def test_a_row_without_the_text_key_is_blank(file):
    path = file("t.jsonl", '{"nick": "a", "title": "T"}\n{"nick": "a", "text": "x"}')
    assert held(read_corpus(path)) == {"a": (None, ["", "x"])}
    with pytest.raises(
        InputError, match=r"no column named 'text' \(found: nick, body\); .*--column"
    ):
        read_corpus(file("t.jsonl", '{"nick": "a", "body": "x"}'))


def test_tables_of_the_same_users_join(download, file):
    comments = "nick,date,text\nann,2020-01-01,a\nann,2020-01-03,c\nbob,2020-01-01,d"
    posts = "nick,date,text\nann,2020-01-02,b\nann,2020-01-03,c"
    path = download({"comments.csv": comments, "posts.csv": posts, "truth.txt": "ann 1\nbob 0"})
    apart = [path / "comments.csv", path / "posts.csv"]
    for paths, truth in (path, None), (apart, path / "truth.txt"):
        corpus = read_corpus(paths, truth=truth, same_users=True)
        assert held(corpus) == {"ann": (1, ["a", "b", "c"]), "bob": (0, ["d"])}
        assert corpus.labelled() == corpus.users
    splits = download({"train.csv": comments, "test.csv": posts}, "splits")
    assert len(read_corpus(splits, same_users=True).splits) == 2
    disputed = [file(f"{label}.csv", f"nick,text,label\nann,a,{label}") for label in (0, 1)]
    with pytest.raises(InputError, match="ann is labelled both"):
        read_corpus(disputed, same_users=True)


@pytest.mark.parametrize("delimiter", "\t|")
@pytest.mark.parametrize(
    "texts", [['"Never', "again", 'a 27"', "x"], ['"Fine" I said', "x"], ["x", '"open']]
)
def test_a_stray_quote_stays_in_its_row(file, texts, delimiter):
    lines = ["nick\ttext", *(f"u{n}\t{text}" for n, text in enumerate(texts))]
    path = file("t.tsv", "\n".join(lines).replace("\t", delimiter))
    assert [user.writings[0].text for user in read_corpus(path).users] == texts


def test_a_tsv_with_proper_quotes_keeps_them_proper(file):
    texts = ['"Fine" I said', "two\nlines", "a\ttab", "code:\n\tindented"]
    path = table(file, [["nick", "text"], *(["a", text] for text in texts)], "t.tsv")
    assert held(read_corpus(path)) == {"a": (None, texts)}


@pytest.mark.parametrize(("ending", "pack"), [("gz", gzip.compress), ("ZST", zstd.compress)])
def test_compressed_tables(download, file, monkeypatch, ending, pack):
    packed = pack(b"nick,text,label\nsubject1,text a,1\nsubject2,text b,0\n")
    assert held(read_corpus(download({f"t.csv.{ending}": packed}))) == PAIR
    with pytest.raises(InputError, match="damaged"):
        read_corpus(file(f"cut.csv.{ending}", packed[:-9]))
    monkeypatch.setattr(files, "MAX_MEMBER_BYTES", 10**6)
    with pytest.raises(InputError, match="more than the limit of 1 MB"):
        read_corpus(file(f"bomb.csv.{ending}", pack(b" " * 2 * 10**6)))


def test_a_spreadsheets_total_is_no_user(file):
    path = file("t.csv", "nick,label,text\nsubject1,1,text a\nsubject2,0,text b\nTotal,1,\n")
    assert held(read_corpus(path)) == PAIR


WORDED = "nick,text,label\na,x,Depression\nb,x,anxiety\nc,x,control\nd,x,none\ne,x,\n"


def test_labels_as_words(file):
    path = file("t.csv", WORDED)
    with pytest.raises(
        InputError, match=r"line 2: .*'Depression', 'anxiety', 'control'.*--positive"
    ):
        read_corpus(path)
    assert read_corpus(path, positive=["DEPRESSION", "anxiety"]).truth == {
        "a": 1,
        "b": 1,
        "c": 0,
        "d": 0,
    }
    assert read_truth(file("t.txt", "bob control\nann ill"), positive="ill") == {"bob": 0, "ann": 1}
    with pytest.raises(InputError, match=r"no label is 'depresion' \(found: 'anxiety'"):
        read_corpus(path, positive="depresion")


def test_a_positive_word_leaves_another_corpus_its_ones(file):
    paths = [file("t.csv", WORDED), file("u.csv", "nick,text,label\nf,x,1\ng,x,0")]
    assert read_corpus(paths, positive="anxiety").truth == {
        "a": 0,
        "b": 1,
        "c": 0,
        "d": 0,
        "f": 1,
        "g": 0,
    }
    grades = file("v.csv", "nick,text,label\nh,x,2.0\ni,x,1")
    assert read_corpus([grades, paths[1]], positive=2).truth == {"f": 0, "g": 0, "h": 1, "i": 0}


@pytest.mark.parametrize("labels", [("sad", "glad"), (0, 1), ("[1]", 0.5)])
def test_a_truth_overrules_whatever_the_label_column_holds(file, labels):
    rows = [["nick", "text", "label"], *(["a", "x", label] for label in labels)]
    assert read_corpus(table(file, rows), truth={"a": True}).truth == {"a": 1}
