"""The demo's synthetic corpus: made-up people, a fifth of whom cannot sleep.

Nobody wrote these histories. Scores on them show that the machinery works, and nothing else.
"""

import random
from datetime import UTC, datetime, timedelta
from typing import Literal

from erisk_runs.core.writing import Message, Thread, User, Writing

_Topic = tuple[str, str, str]  # subjects, predicates and titles, each divided by "|"

_SLEEPLESS: _Topic = (
    "I lay awake until dawn|I could not fall asleep|I slept barely two hours|"
    "I woke at three and never got back to sleep|I tossed and turned all night|"
    "My insomnia kept me up|I stared at the ceiling for hours|I had another sleepless night",
    "and I am exhausted|although I went to bed early|and my mind would not stop racing|"
    "so I can hardly keep my eyes open|and now I dread bedtime|even with the lamp off by ten",
    "Cannot sleep again|Wide awake at four|Insomnia is back|So tired of lying awake|"
    "How do you fall asleep|Another night without rest",
)
_LOOK_ALIKES: list[_Topic] = [
    (
        "I worked the night shift|I stayed up late at the bakery|I clocked off at dawn|"
        "I drove the last bus after midnight",
        "and slept soundly until noon|so I am tired but well paid|and went straight to bed|"
        "and the coffee kept me awake",
        "Night shift tips|Awake while the town sleeps|Best curtains for sleeping by day",
    ),
    (
        "I stayed awake for the meteors|I watched Saturn until three|"
        "I was up all night with the telescope|I lay on the roof for hours",
        "and it was worth the lost sleep|and the sky was clear until dawn|"
        "although I am yawning today|and counted forty shooting stars",
        "Up all night for the comet|Clear skies at four|Another night under the stars",
    ),
    (
        "Our puppy would not fall asleep|The kitten woke at three|My brother snored all night|"
        "The baby slept six hours",
        "but I dozed through it|so we bought a softer bed|and then napped all day|"
        "although bedtime went well",
        "Puppy will not sleep|Bedtime routine for a kitten|Which mattress should we buy",
    ),
]
_PASTIMES: list[_Topic] = [
    (
        "I baked a rye loaf|We made lentil soup|I tried a new curry|My aunt sent plum jam",
        "and it needed more salt|and everyone asked for seconds|with garlic from the market",
        "What to cook tonight|My first sourdough|A cheap dinner for four",
    ),
    (
        "I planted tomatoes|We pruned the apple tree|I repotted the fern|I sowed some beans",
        "before the rain came|and the slugs noticed at once|in the sunny corner",
        "Help with yellow leaves|Balcony garden update|When to sow beans",
    ),
    (
        "I cycled to the coast|We walked the ridge|I swam across the lake|I ran by the canal",
        "against a stiff wind|and beat my old time|with two friends from work",
        "Weekend route ideas|Which boots last|Finally reached the summit",
    ),
    (
        "I practised the cello|We heard a brass band|I restrung my guitar|Our choir rehearsed",
        "and the slow part is improving|in a very cold hall|for the spring concert",
        "Learning to read music|Songs for beginners|A record worth hearing",
    ),
    (
        "I lost at chess|We finished a huge jigsaw|I taught my niece dominoes|We played cards",
        "after a long lunch|and argued about the rules|at the library club",
        "Games for two players|An opening that works|One piece is missing",
    ),
]
_WHEN = ["yesterday", "on Monday", "on Friday", "this week", "at the weekend", "again", "once more"]
_USERS = 80


def synthetic_corpus(split: Literal["train", "test"]) -> list[User]:
    """80 users in nick order, 16 of them positive. The splits share no user."""
    rng = random.Random(f"{split} 0")
    labels = [int(n % 5 == 0) for n in range(_USERS)]
    rng.shuffle(labels)
    first = {"train": 100, "test": 200}[split]
    return [_user(f"subject{first + n}", label, rng) for n, label in enumerate(labels)]


def synthetic_threads(split: Literal["train", "test"]) -> list[User]:
    """The same users, each writing now the reply to somebody else's opening post."""
    rng = random.Random(f"{split} threads")

    def answering(writing: Writing, label: int | None) -> Writing:
        topic = _SLEEPLESS if rng.random() < (0.4 if label else 0.1) else rng.choice(_PASTIMES)
        key = f"{writing.nick}-{writing.number}"
        opening = Message(key, "opener", None, writing.date, _sentence(topic, rng), is_target=False)
        reply = Message(f"{key}-1", writing.nick, key, writing.date, writing.text, is_target=True)
        thread = Thread(rng.choice(topic[2].split("|")), (opening, reply))
        return Writing.from_thread(writing.nick, writing.number, thread)

    return [
        User(user.nick, user.label, tuple(answering(w, user.label) for w in user.writings))
        for user in synthetic_corpus(split)
    ]


def _user(nick: str, label: int, rng: random.Random) -> User:
    """Some positives say little, or start late, and some controls have a few bad nights."""
    pastimes = rng.sample(_PASTIMES, 3)
    look_alike = rng.choice(_LOOK_ALIKES)
    sleepless = rng.uniform(0.2, 0.7) if label else rng.choice([0, 0, 0, 0, 0, 0.05, 0.18])
    looking_alike = rng.choice([0, 0.1, 0.4])
    onset = rng.choice([0, 0, 2, 5])
    date = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=rng.randrange(365))
    writings = []
    for number in range(rng.randint(12, 30)):
        if number >= onset and rng.random() < sleepless:
            topic = _SLEEPLESS
        else:
            topic = look_alike if rng.random() < looking_alike else rng.choice(pastimes)
        date += timedelta(minutes=rng.randint(30, 7_000))
        title = rng.choice(topic[2].split("|")) if rng.random() < 0.65 else ""
        text = " ".join(_sentence(topic, rng) for _ in range(rng.randint(1, 2)))
        writings.append(Writing(nick, number, date, title, text))
    return User(nick, label, tuple(writings))


def _sentence(topic: _Topic, rng: random.Random) -> str:
    subject, predicate = (rng.choice(choices.split("|")) for choices in topic[:2])
    return f"{subject} {rng.choice(_WHEN)} {predicate}."
