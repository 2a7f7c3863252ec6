import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erisk_bot import api
from erisk_bot.campaign.launch import launch
from erisk_bot.campaign.pace import Brake
from erisk_bot.conventions import Exit
from erisk_bot.journal import read_users, writer
from erisk_bot.journal.reader import ENTRY_KEYS, JournalReader
from erisk_bot.journal.writer import Journal
from erisk_bot.mock.server import MockServer
from erisk_runs import User, Writing
from erisk_runs.core.engine import Answers, Outcome
from tests.support import events_in, settings_for

ROUNDS = st.lists(
    st.tuples(st.sets(st.sampled_from("abcd"), min_size=1), st.booleans()), max_size=6
)


@pytest.mark.parametrize("largest_row", [writer.LARGEST_ROW, 40])
@settings(derandomize=True, max_examples=25, deadline=None)
@given(rounds=ROUNDS)
def test_users_who_pause_and_return_keep_their_last_state(largest_row, tmp_path_factory, rounds):
    path, answers, latest = tmp_path_factory.mktemp("states") / "j.db", Answers.empty(1), {}
    with pytest.MonkeyPatch.context() as patch, Journal.for_replay(path) as journal:
        patch.setattr(writer, "LARGEST_ROW", largest_row)
        for number, (nicks, restart) in enumerate(rounds):
            if restart:
                journal = Journal(path, journal._connection)
            answers = answers.with_users(sorted(nicks - latest.keys()))
            states = {nick: {"stage": [number]} for nick in nicks}
            outcome = Outcome([Writing(nick, number) for nick in nicks], answers, states)
            journal.commit_round(number, outcome, 0)
            latest |= states
            assert journal.states() == latest


def test_scores_that_runs_share_are_stored_once(journal):
    answers = Answers.empty(4).with_users(["a", "b"])
    answers.scores[:] = [[0.5, 1], [0.5, 1], [0.5, 2], [0.5, 2]]
    entry = dict.fromkeys(ENTRY_KEYS) | {"runs": list("wxyz")}
    with Journal.for_replay(journal) as written:
        written.commit_round(0, Outcome([], answers, {}), 0, {"entry": entry})
        assert dict(written.answers())[0].scores.tolist() == answers.scores.tolist()
    with closing(sqlite3.connect(journal)) as db:
        assert db.execute("SELECT sum(length(scores)) FROM answers").fetchone() == (2 * 2 * 8,)


def test_nicks_and_dates_from_a_data_frame_are_kept(runs, journal):
    class Timestamp(datetime):
        pass

    date = Timestamp(2020, 1, 2, 3, 4, 5, 6, UTC)
    users = [
        User(n, int(n == "a"), (Writing(n, 0, date, "", "tea"),)) for n in np.array(["a", "b"])
    ]
    api.replay(users, runs, journal=journal)
    assert [user.writings for user in read_users(journal)] == [user.writings for user in users]


def test_each_post_is_on_disk_as_tried_before_it_is_sent(users, runs, journal):
    seen = []

    def look(step):
        if step == "tried":
            with JournalReader.open(journal) as reader:
                seen.append([(r.tries, r.done) for r in reader.deliveries(reader.last_round())])

    with MockServer(users) as server:
        launch(settings_for(server), journal, runs, checkpoint=look)
    assert seen == [[(1, 1)] * run + [(1, 0)] + [(0, 0)] * (4 - run) for run in range(5)] * 6


def test_a_stop_between_the_commit_and_the_first_post_leaves_no_doubt(users, runs, journal):
    def interrupt(step):
        if step == "committed":
            brake.pull()

    brake = Brake()
    with MockServer(users) as server:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("erisk_bot.campaign.launch.Brake", lambda: brake)
            ending = launch(settings_for(server), journal, runs, checkpoint=interrupt)
        assert ending is Exit.STOPPED
        assert api.run(runs, settings=settings_for(server)) is Exit.FINISHED
    assert events_in(journal, "resend") == []
