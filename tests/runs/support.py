"""Users whose writings spell their own scores."""

from hypothesis import HealthCheck, settings
from tokenizers import Tokenizer, models, pre_tokenizers

from erisk_runs import User, Writing
from erisk_runs.core.engine import Engine
from erisk_runs.evaluation.scoring import rounds_of
from erisk_runs.runs_file import build_runs
from tests.support import WORDS

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
PLAIN = {"kind": "threshold", "threshold": 0.5}


def spelt(writings):
    return [float(writing.text) for writing in writings]


def user(nick, scores, label=0):
    return User(nick, label, tuple(Writing(nick, n, text=str(s)) for n, s in enumerate(scores)))


def round_of(number=0, **texts):
    return [Writing(nick, number, text=str(text)) for nick, text in texts.items()]


def one_run(policy=PLAIN, scorer=spelt, **keys):
    return build_runs({"run": [{"name": "r", "scorer": scorer, "policy": policy, **keys}]})


def write_tokenizer(folder):
    """A model for the stage `tokens` that knows the words of `make_users`."""
    vocabulary = {word: number for number, word in enumerate(["?", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def played(runs, users):
    """The answers after each round."""
    engine, answers = Engine(runs), []
    for writings in rounds_of(users):
        engine.adopt(engine.play(writings))
        answers.append(engine.answers)
    return answers
