import json

import pytest

from erisk_bot.corpus import read_corpus
from erisk_runs import InputError
from tests.corpus.samples import held


def writing(nick, number, text):
    date = f"2020-01-{20 - number}T10:00:00.000+0000"  # the round's order counts, not this
    return {"number": number, "nick": nick, "title": " ", "content": text, "date": date}


def discussion(nick, number, text):
    comments = [{"commentId": "c", "author": nick, "body": text, "parent": "s"}]
    opening = {"submissionId": "s", "author": "other", "title": "Theirs", "body": "Not mine"}
    return opening | {"number": number, "targetSubject": nick, "comments": comments}


@pytest.mark.parametrize("item", [writing, discussion])
def test_saved_rounds_are_histories_in_the_servers_order(download, item):
    rounds = {
        "z.json": [item("ann", 0, "a"), item("bob", 0, "d")],
        "y.json": [item("ann", 1, "b")],
        "y again.json": [item("ann", 1, "b")],
        "x.json": [item("ann", 3, "c")],
        "end.json": [],
        "decisions.json": [{"nick": "ann", "decision": 0, "score": 0.5}],
    }
    saved = {f"rounds/{name}": json.dumps(items) for name, items in rounds.items()}
    corpus = read_corpus(download(saved | {"truth.txt": "ann 1\nbob 0"}))
    assert held(corpus) == {"ann": (1, ["a", "b", "c"]), "bob": (0, ["d"])}
    assert [w.number for w in corpus.users[0].writings] == [0, 1, 2]
    assert "rounds that have no file (1): 2" in corpus.notes
    assert (corpus.users[0].writings[0].thread is None) == (item is writing)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (json.dumps([writing("ann", 0, "other")]), "give ann different histories"),
        (json.dumps([writing("ann", n, "b") for n in (1, 2)]), "writings of several rounds"),
        (json.dumps([writing("ann", -1, "b")]), "no round's 'number'"),
        (json.dumps([writing("ann", 1, "b")])[:-2], "not valid JSON"),
        (json.dumps([{"nick": "ann", "number": 1, "message": "b"}]), "keys 'nick', 'number', 'mes"),
        (json.dumps([writing("ann", 1, "é")], ensure_ascii=False).encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_rounds(download, second, cause):
    saved = {"1.json": json.dumps([writing("ann", 0, "a")]), "2.json": second}
    with pytest.raises(InputError, match=rf"2\.json.*{cause}"):
        read_corpus(download(saved))
