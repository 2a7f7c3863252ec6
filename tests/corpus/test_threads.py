import json
from datetime import UTC, datetime

import pytest

from erisk_bot.corpus import read_corpus
from erisk_runs.core.writing import Message
from erisk_runs.support.errors import InputError


def post(author, body, day, target, **more):
    date = f"2023-02-{day:02} 10:15:00 UTC"
    return {"user_id": author, "body": body, "created_utc": date, "target": target, **more}


THREADS = [
    {"submission": post("me", None, 5, "True", submission_id="s2", title="Mine"), "comments": None},
    {
        "submission": post("other", "Theirs", 1, "False", submission_id="s1", title="Not mine"),
        "comments": [
            post("me", " first \ud83d", 9, True, comment_id="c1", parent_id="s1"),
            post("deleted_user", "[deleted]", 9, False, comment_id="c2", parent_id="gone"),
            post("me", "second", 10, 1, comment_id="c3", parent_id="c2"),
        ],
    },
]


def test_a_writing_is_the_targets_own_text_in_the_order_of_opening_posts(download):
    layout = {
        "all_combined/subject_b.json": json.dumps(THREADS),
        "shuffled_ground_truth_labels.txt": "subject_b 1",
    }
    (user,) = read_corpus([download(layout)]).users
    assert (user.nick, user.label) == ("subject_b", 1)
    assert [(w.title, w.text) for w in user.writings] == [("", "first ?\n\nsecond"), ("Mine", "")]
    opening, *comments = user.writings[0].thread.messages
    date = datetime(2023, 2, 1, 10, 15, tzinfo=UTC)
    assert opening == Message("s1", "other", None, date, "Theirs", False)
    assert [(c.author, c.parent, c.is_target) for c in comments] == [
        ("subject_b", "s1", True),
        ("deleted_user", "gone", False),
        ("subject_b", "c2", True),
    ]


def test_a_thread_without_the_target_is_kept_blank_and_noted(file):
    threads = [{"submission": post("other", "Theirs", 1, False)}]
    corpus = read_corpus([file("subject_b.json", json.dumps(threads))])
    assert [w.content for w in corpus.users[0].writings] == [""]
    assert corpus.notes[0] == "threads in which no message is the target's (1): subject_b"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"submission": ', "line 1: not valid JSON"),
        ("{}", "found a JSON object"),
        ('[{"submission": {}}, {"comments": []}]', "thread 2: expected an object"),
        ('[{"submission": {"target": "maybe"}}]', "thread 1: the target is 'maybe'"),
        ('[{"submission": {"body": []}}]', "the body should be text"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_threads(file, content, cause):
    with pytest.raises(InputError, match=rf"subject_b\.json.*{cause}"):
        read_corpus([file("subject_b.json", content)])
