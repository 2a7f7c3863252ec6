import numpy as np
import pytest

from erisk_bot.api.sources import corpus_of, truth_of
from erisk_bot.corpus import read_corpus
from erisk_runs import InputError
from tests.corpus.samples import PAIR, held

LABELS = {"subject1": 1, "subject2": 0}
OWN = {"columns": {"nick": "who"}, "positive": "ill"}


@pytest.fixture
def rows(file):
    return file("t.csv", "who,text,label\nsubject1,text a,ill\nsubject2,text b,well\n")


@pytest.mark.parametrize("read", [read_corpus, corpus_of])
def test_paths_and_truths_come_in_any_usual_form(read, rows, file):
    truth = file("truth.txt", "subject1 1\nsubject2 0")
    for source in rows, str(rows), [str(rows)], (rows,), rows.parent.glob("*.csv"):
        assert held(read(source, **OWN)) == PAIR
    for given in truth, str(truth), LABELS, {"subject1": np.True_, "subject2": "0"}:
        assert held(read(rows, truth=given, columns=OWN["columns"])) == PAIR
        assert truth_of(given) == LABELS
    assert truth_of(rows, **OWN) == truth_of([rows], **OWN) == LABELS


def test_a_truth_relabels_users_that_are_read_already(rows):
    users = read_corpus(rows, **OWN).users
    corpus = corpus_of(users, truth={"subject2": 1, "stranger": 1})
    assert [user.label for user in corpus.users] == [1, 1]
    assert corpus.truth == {"subject1": 1, "subject2": 1}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rows: corpus_of(7), "a corpus should be a path, not int"),
        (lambda rows: corpus_of([{"nick": "a"}]), "a corpus should be a path, not dict"),
        (lambda rows: corpus_of([]), "no corpus was given"),
        (lambda rows: corpus_of(rows, truth=[1, 0]), "the truth.* should be a path, not list"),
        (lambda rows: corpus_of(rows, columns=["who"]), "columns should map"),
        (lambda rows: corpus_of(rows, columns={"nick": None}), "nick should be a word"),
        (lambda rows: corpus_of([rows, *read_corpus(rows, **OWN).users]), "not a mix"),
        (lambda rows: corpus_of(read_corpus(rows, **OWN), **OWN), "go with files"),
        (lambda rows: truth_of(None), "should be a path, not NoneType"),
        (lambda rows: truth_of({"a": 1, "b": 2}), "the truth, at b: the label is '2'"),
    ],
)
def test_wrong_types_are_named(rows, call, cause):
    with pytest.raises(InputError, match=cause):
        call(rows)
