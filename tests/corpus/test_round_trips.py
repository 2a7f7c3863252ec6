import json
import os
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erisk_bot.corpus import Corpus, export, exporting, read_corpus, summarise
from erisk_bot.corpus.exporting import write_corpus
from erisk_bot.synthetic import synthetic_corpus
from erisk_runs.core.writing import Message, Thread, User, Writing, tidy
from erisk_runs.support.errors import InputError
from tests.corpus.samples import pair

PIECES = st.sampled_from(["&", "<", "&amp;", "</TEXT>", "]]>", '"', "\n", "\r", "\u2028", "NA"])
TEXTS = st.lists(PIECES | st.text(st.characters(categories=["L", "So"]), max_size=3), max_size=4)
TEXTS = TEXTS.map("".join).map(tidy)
DATES = st.datetimes(datetime(2005, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC))


@st.composite
def users(draw, nick):
    def message(id, parent, date):
        own = draw(st.booleans())
        return Message(id, nick if own else "other", parent, date, draw(TEXTS), own)

    def in_thread(number, date):
        comments = [message(f"c{n}", "s", draw(DATES)) for n in range(draw(st.integers(0, 2)))]
        thread = Thread(draw(TEXTS), (message("s", None, date), *comments))
        return Writing.from_thread(nick, number, thread)

    def plain(number, date):
        return Writing(nick, number, date, draw(TEXTS), draw(TEXTS))

    make = draw(st.sampled_from([plain, in_thread]))
    dates = [None] * draw(st.integers(0, 1)) + sorted(draw(st.lists(DATES, min_size=1, max_size=3)))
    label = draw(st.sampled_from([0, 1, None]))
    return User(nick, label, tuple(make(number, date) for number, date in enumerate(dates)))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.tuples(users("ann"), users("subject_2")))
def test_users_survive_the_erisk_layout_and_an_export(tmp_path_factory, people):
    folder = tmp_path_factory.mktemp("trip")
    write_corpus(people, folder / "corpus")
    corpus = read_corpus([folder / "corpus"])
    assert corpus.users == list(people)
    export(corpus, folder / "rows.jsonl")
    again = read_corpus([folder / "rows.jsonl"])
    assert (again.users, again.truth) == (corpus.users, corpus.truth)


def test_an_export_is_private_and_has_plain_rows(download, tmp_path):
    export(read_corpus([download(pair())]), path := tmp_path / "rows.jsonl")
    assert json.loads(path.read_text().splitlines()[0]) == {
        "nick": "subject1",
        "label": 1,
        "date": "2015-03-01T18:22:05+00:00",
        "title": "",
        "text": "text a",
    }
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_a_failed_export_leaves_the_earlier_file_alone(file, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    path = file("rows.jsonl", "earlier")
    monkeypatch.setattr(exporting, "_row", full_disk)
    with pytest.raises(InputError, match=r"rows\.jsonl: No space left"):
        export(Corpus("made up", synthetic_corpus("test"), {}), path)
    assert [(p.name, p.read_text()) for p in path.parent.iterdir()] == [("rows.jsonl", "earlier")]


def test_summary(file):
    rows = "nick,label,date,title,text\na,1,2020-01-02,T,x\na,1,2020-03-04,,\nb,0,,,y\nc,,,,z"
    summary = json.loads(json.dumps(summarise(read_corpus([file("t.csv", rows)]))))
    assert len(summary.pop("notes")) == 2
    assert summary == {
        "users": 3,
        "positive": 1,
        "negative": 1,
        "unlabelled": 1,
        "writings": 4,
        "rounds": 2,
        "titled": 1,
        "blank": 1,
        "threads": 0,
        "undated": 2,
        "splits": [],
        "first_date": "2020-01-02T00:00:00+00:00",
        "last_date": "2020-03-04T00:00:00+00:00",
        "history": {"min": 1, "median": 1, "max": 2},
    }


def test_the_synthetic_corpus(tmp_path):
    train = synthetic_corpus("train")
    assert train == synthetic_corpus("train")
    assert not {u.digest() for u in train} & {u.digest() for u in synthetic_corpus("test")}
    write_corpus(train, tmp_path)
    corpus = read_corpus([tmp_path])
    assert (corpus.labelled(), corpus.notes) == (train, [])
    summary = summarise(corpus)
    assert (summary["users"], summary["positive"], summary["rounds"]) == (80, 16, 30)
    assert summary["titled"] > summary["writings"] / 2
