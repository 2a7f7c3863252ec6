"""A few invented users to try a stage on. Every writing comes with a thread."""

from datetime import UTC, datetime, timedelta

from erisk_runs.core.writing import Message, Thread, User, Writing

_TEXTS = {
    1: [
        ["I feel hopeless and so tired.", "Could not sleep again.", "Nothing helps any more."],
        ["Work was fine.", "I am alone most nights, and it hurts.", "Is it worth going on?"],
        ["Empty. Sad.", "I cried all day " * 40, "My doctor changed my pills; I don't feel them."],
    ],
    0: [
        ["We won the match 3-1!", 'She said "try {this}" <b>first</b> & it worked.', "ok"],
        ["¿Dónde está la estación? 駅はどこですか 🚉", "Bread needs time.\n\nAnd salt.", "Thanks!"],
        ["See https://example.org/a?b=c", "The garden is full of bees this year."],
    ],
}


def _writing(nick: str, number: int, text: str) -> Writing:
    date = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=number)
    opening = Message("1", "host", None, date, "How was your week?", is_target=False)
    reply = Message("2", nick, "1", date, text.strip(), is_target=True)
    return Writing.from_thread(nick, number, Thread("Weekly thread", (opening, reply)))


def _user(nick: str, label: int, texts: list[str]) -> User:
    return User(nick, label, tuple(_writing(nick, n, text) for n, text in enumerate(texts)))


SAMPLE = [
    _user(f"sample{label}{number}", label, texts)
    for label, histories in _TEXTS.items()
    for number, texts in enumerate(histories)
]
WRITING = SAMPLE[0].writings[0]
