import json

import httpx
import pytest

from erisk_bot.mock.behaviour import Advance, Behaviour, Duplicates, Mishap, Success
from erisk_bot.mock.rules import MockCampaign
from erisk_bot.mock.server import MockServer
from erisk_runs import InputError
from tests.runs.support import user
from tests.support import make_users

USERS = [user("a", [0, 0, 0]), user("b", [0])]


def mock(users=USERS, **behaviour):
    return MockCampaign(users, Behaviour(**{"runs": 1} | behaviour), keep=True)


def answer(nicks="ab", **changes):
    return json.dumps([{"nick": n, "decision": 0, "score": 0.5} | changes for n in nicks]).encode()


def served(campaign):
    return [(item["number"], item["nick"]) for item in json.loads(campaign.get("writings"))]


def test_a_round_stands_until_every_run_has_answered_for_everyone_seen():
    campaign = mock(runs=2, first_round=4)
    campaign.post(1, answer())
    assert served(campaign) == [(4, "a"), (4, "b")]
    campaign.post(0, answer())
    assert served(campaign) == [(5, "a")]
    assert campaign.post(0, answer("a")) == (200, b"[]")
    assert list(campaign.stored) == [(4, 1), (4, 0)]
    for run in 0, 1, 0, 1:
        campaign.post(run, answer())
    assert (served(campaign), campaign.post(0, answer())[0]) == ([], 400)


@pytest.mark.parametrize(
    ("run", "body"),
    [
        (1, answer()),
        *[(0, answer(nicks)) for nicks in ("abc", "aab")],
        *[(0, answer(decision=value)) for value in (2, True, 1.0, "1")],
        *[(0, answer(score=value)) for value in (float("nan"), None, "0.5")],
        *[(0, body) for body in (b"", b"{}", b'[{"nick": "a"}]')],
    ],
)
def test_a_malformed_answer_is_refused(run, body):
    campaign = mock()
    assert campaign.post(run, body)[0] == 400
    assert not campaign.stored


@pytest.mark.parametrize(
    ("advance", "after_post", "after_get"),
    [(Advance.POST, 1, 1), (Advance.GET, 0, 1), (Advance.LAG, 0, 0)],
)
def test_when_a_round_ends(advance, after_post, after_get):
    campaign = mock(advance=advance, lag_seconds=3600)
    campaign.post(0, answer())
    assert campaign.number == after_post
    assert served(campaign)[0][0] == after_get


@pytest.mark.parametrize(
    ("duplicates", "status", "scores"),
    [
        (Duplicates.REFUSE, 400, [1]),
        (Duplicates.OVERWRITE, 200, [2]),
        (Duplicates.IGNORE, 200, [1]),
        (Duplicates.NEXT, 200, [1, 2]),
    ],
)
def test_a_second_answer(duplicates, status, scores):
    campaign = mock(runs=2, duplicates=duplicates)
    campaign.post(0, answer(score=1))
    assert campaign.post(0, answer(score=2))[0] == status
    campaign.post(1, answer())
    bodies = [body for (_, run), body in campaign.stored.items() if run == 0]
    assert bodies == [answer(score=score) for score in scores]


def test_what_success_looks_like():
    bodies = {success: mock(success=success).post(0, answer())[1] for success in Success}
    assert bodies == {Success.ECHO: answer(), Success.NULL: b"null", Success.NOTHING: b""}


def test_late_users_come_by_seed_and_lose_no_writing():
    def played(seed):
        campaign, seen = mock(make_users(), late_users=0.5, seed=seed), []
        while items := served(campaign):
            seen += items
            campaign.post(0, answer({nick for _, nick in seen}))
        return seen

    assert played(1) == played(1) != played(2)
    assert len(played(1)) == sum(len(someone.writings) for someone in make_users())


def test_it_knows_its_token_its_feed_and_its_port():
    with MockServer(USERS, Behaviour(token="a+b", feed="writings")) as server:
        paths = "getwritings/a+b", "getwritings/other", "getdiscussions/a+b"
        with httpx.Client(base_url=server.url, trust_env=False) as http:
            assert [http.get(path).status_code for path in paths] == [200, 403, 404]
        with pytest.raises(InputError, match="cannot listen on port"):
            MockServer(USERS, port=httpx.URL(server.url).port)


@pytest.mark.parametrize(
    ("mishap", "statuses", "stored"),
    [
        (Mishap.ERROR_BEFORE, {500, 502, 504}, False),
        (Mishap.ERROR_AFTER, {500, 502, 504}, True),
        (Mishap.RATE_LIMIT, {429}, False),
        (Mishap.EMPTY, {200}, False),
        (Mishap.LOST_REQUEST, {None}, False),
        (Mishap.LOST_REPLY, {None}, True),
        (Mishap.CUT_OFF, {None}, True),
    ],
)
def test_a_fault_does_what_it_says(mishap, statuses, stored):
    with MockServer(USERS, Behaviour(fault_rate=1, mishaps=(mishap,)), keep=True) as server:
        try:
            url = f"{server.url}/submit/t/0"
            status = httpx.post(url, content=answer(), trust_env=False).status_code
        except httpx.TransportError:
            status = None
    assert status in statuses
    assert bool(server.campaign.stored) == stored
