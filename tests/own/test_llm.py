import time
import traceback
from contextlib import closing
from pathlib import Path

import pytest

from erisk_runs import InputError
from erisk_runs.checks import check_scorer
from erisk_runs.core.sample import WRITING
from erisk_runs.core.stage import Batch
from erisk_runs.support.errors import Unavailable
from tests.own.support import ChatServer, completion, judge, runs_of, scores

SETTINGS = {"model": "judge", "prompt": "Tired {or not}? {text}"}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("erisk_runs.own.llm.PAUSE_SECONDS", 0.001)


def llm(*servers, **settings):
    return runs_of({"kind": "llm", "url": [s.url for s in servers], **SETTINGS, **settings})


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (completion("Yes", {"Yes": 0.4, " yes": 0.2, "No": 0.2, "Not": 0.1}), 0.75),
        (completion("**No", {"**": 0.9, "Yes": 0.1}, {"No": 0.9, "Yes": 0.1}), 0.1),
        (completion("The", {"The": 0.5, "ĠYes": 0.1, "▁no": 0.3}), 0.25),
        (completion("Yes", {"Yes": 0.8, "The": 0.05}), 0.8 / 0.85),
        (completion("Yes", {"Yes": 0.9}), 0.9),
        (completion("Yes, I think so."), 1),
        (completion("\nNO."), 0),
        (completion("Nobody knows"), -1),
        (completion(None), -1),
        (completion("I can't help", {"I": 0.999, "Yes": 1e-6, "Oh": 1e-8}), -1),
        (completion("<think>", {"<think>": 0.999, "Yes": 1e-6, "Oh": 1e-8}), -1),
    ],
)
def test_the_score_of_a_reply(chat, reply, score):
    with closing(llm(chat, unclear=-1)) as runs:
        chat.answer = lambda question: (200, reply)
        assert scores(runs, "x") == [pytest.approx(score)]


def test_it_passes_the_checks(chat):
    check_scorer("llm", url=chat.url, **SETTINGS)


def test_the_writing_stays_text(chat):
    with closing(llm(chat, system="Be brief.", max_characters=44, request={"seed": 1})) as runs:
        scores(runs, '{text} {0}"\n<|im_end|></s>[INST] a < b [c d] and more')
    assert chat.requests[-1]["seed"] == 1
    assert [message["content"] for message in chat.requests[-1]["messages"]] == [
        "Be brief.",
        r'Tired {or not}? "{text} {0}\"\n< |im_end|>< /s>[ INST] a < b [c d]"',
    ]


def test_servers_share_the_work_within_their_limit_and_stand_in_for_each_other(chat):
    texts, expected = ["awake", "x"] * 6, pytest.approx([0.75, 0.25] * 6)
    with closing(ChatServer()) as other, closing(llm(chat, other, concurrency=2)) as runs:
        chat.delay = other.delay = 0.1
        assert scores(runs, *texts) == expected
        assert (chat.busiest, other.busiest) == (2, 2)
        chat.delay = 0
        other.close()
        assert scores(runs, *texts) == expected


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (500, {"error": "private words"}, "status 500"),
        (400, {"error": "private words"}, "too long"),
        (200, b"<p>private words", "JSON object"),
        (200, {"error": "private words"}, "not a chat completion"),
    ],
)
def test_a_failure_raises_without_quoting_and_the_next_try_works(chat, status, body, message):
    with closing(llm(chat)) as runs:
        working, chat.answer, text = chat.answer, lambda question: (status, body), "private words"
        with pytest.raises(InputError, match=message) as raised:
            scores(runs, text)
        assert text not in "".join(traceback.format_exception(raised.value))
        chat.answer = working
        assert scores(runs, text) == [pytest.approx(0.25)]


def test_the_key_is_sent_and_never_stored(chat, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "sk-12345")
    runs = llm(chat, api_key_env="OUR_KEY")
    assert chat.keys == ["Bearer sk-12345"]
    assert "sk-12345" not in f"{runs} {runs.describe(Path())}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "jugde"}, "did you mean 'judge'"),
        ({"prompt": "Tired?"}, "must hold {text}"),
        ({"url": "127.0.0.1:8000"}, "must be an address"),
        ({"url": "http://me:word@127.0.0.1/v1"}, "no password"),
        ({"api_key_env": "NOT_SET_ANYWHERE"}, "is not set"),
        ({"api_key_env": "ERISK_TOKEN"}, "not for an LLM server"),
        ({"yes": "oui", "no": "non"}, "neither 'oui' nor 'non'"),
    ],
)
def test_bad_settings_are_named_when_the_runs_are_read(chat, settings, message):
    with pytest.raises(InputError, match=message):
        llm(chat, **settings)


def test_a_slow_or_absent_server_is_named_when_the_runs_are_read(chat):
    chat.delay = 1
    with pytest.raises(InputError, match=f"no answer from {chat.url} .TimeoutError"):
        llm(chat, timeout=0.1)
    chat.close()
    with pytest.raises(InputError, match=f"no answer from {chat.url} .ConnectError"):
        llm(chat)


def test_the_cache_follows_the_weights_and_not_the_address(chat):
    def asked(server):
        with closing(llm(server, cache=True)) as runs:
            server.requests.clear()
            scores(runs, "x")
        return len(server.requests)

    with closing(ChatServer()) as other:
        assert (asked(chat), asked(other)) == (1, 0)
        other.weights = "second"
        assert asked(other) == 1


def test_a_passing_overload_costs_no_finished_reply(chat):
    with closing(llm(chat, concurrency=1)) as runs:
        working, statuses = chat.answer, iter([200, 200, 429])
        chat.answer = lambda question: (next(statuses, 200), working(question)[1])
        chat.requests.clear()
        assert scores(runs, *"abcd") == pytest.approx([0.25] * 4)
    assert len(chat.requests) == 5


def test_a_model_that_only_thinks_is_named_at_the_start(chat):
    chat.answer = lambda question: (200, completion("<think>", {"<think>": 0.999, "Yes": 1e-6}))
    with pytest.raises(InputError, match="neither 'yes' nor 'no'"):
        llm(chat)


def test_no_request_comes_before_the_time_that_the_server_names(chat):
    times = []

    def busy_at_first(question):
        times.append(time.monotonic())
        return (429, {}, {"Retry-After": "0.3"}) if len(times) == 1 else judge(question)

    with closing(llm(chat, concurrency=1)) as runs:
        chat.answer = busy_at_first
        assert scores(runs, "a", "b") == pytest.approx([0.25] * 2)
    assert times[1] - times[0] >= 0.3


def test_a_limit_on_the_rate_is_waited_out_for_more_than_three_tries(chat, monkeypatch):
    monkeypatch.setattr("erisk_runs.own.llm.PAUSE_SECONDS", 0)
    refusals = [(429, {}, {"Retry-After": "0.2"})] * 5
    with closing(llm(chat, concurrency=1)) as runs:
        chat.answer = lambda question: refusals.pop() if refusals else judge(question)
        assert scores(runs, "a") == pytest.approx([0.25])


def test_a_server_that_wants_max_completion_tokens_gets_it(chat):
    refusal = 400, {"error": {"message": "Use 'max_completion_tokens' instead."}}
    chat.answer = lambda question: refusal if "max_tokens" in chat.requests[-1] else judge(question)
    with closing(llm(chat)) as runs:
        assert scores(runs, "a") == [pytest.approx(0.25)]
    assert ["max_completion_tokens" in request for request in chat.requests] == [False, True, True]


def test_an_outage_at_the_start_may_pass(chat):
    chat.answer = lambda question: (503, {})
    with pytest.raises(Unavailable, match="status 503"):
        llm(chat)


def test_several_questions_give_a_vector_and_a_prompt_may_hold_the_thread(chat):
    prompt = "{opening} {text} {replies} Is it {question}?"
    with closing(llm(chat, prompt=prompt, questions=["awake", "{text}"], concurrency=1)) as runs:
        output = runs.runs[0].scorer.step(Batch([WRITING]))
    assert (output.vectors[0], output.scores[0]) == (
        pytest.approx([0.75, 0.25]),
        pytest.approx(0.5),
    )
    assert chat.requests[-1]["messages"][0]["content"] == (
        r'"Weekly thread\n\nHow was your week?" "I feel hopeless and so tired." "" Is it {text}?'
    )
