"""Posts whose label shows in one word, and tiny models to read them."""

import random

import numpy as np

from erisk_runs import User, Writing
from erisk_runs.classifiers import Post, Targets
from erisk_runs.core.engine import Engine
from erisk_runs.runs_file import build_runs

LABELS = ["gloom", "chess", "garden"]
FILLERS = ["tea", "rain", "bus", "lamp", "road", "spoon"]
WORDS = [*LABELS, *FILLERS, "this", "text", "is", "about"]
SMALL = {"embedding": 8, "size": 8, "dense": 8, "dropout": 0, "learning_rate": 0.03}


def sentence(draw, *words):
    words = [*words, *draw.choices(FILLERS, k=draw.randint(1, 4))]
    draw.shuffle(words)
    return " ".join(words)


def examples(count=90, seed=0):
    draw, columns = random.Random(seed), np.arange(count) % len(LABELS)
    return [Post(sentence(draw, LABELS[n])) for n in columns], Targets.hard(LABELS, columns)


def users(count=24, length=6, seed=0, share=0.6):
    """Every other user is at risk, and writes "gloom" in a `share` of their writings."""
    draw = random.Random(seed)

    def user(nick, label):
        topics = ["gloom" if label and draw.random() < share else "chess" for _ in range(length)]
        writings = (Writing(nick, n, text=sentence(draw, word)) for n, word in enumerate(topics))
        return User(nick, label, tuple(writings))

    return [user(f"user{number:02}", number % 2) for number in range(count)]


def runs_of(scorer, **stages):
    policy = {"kind": "threshold", "threshold": 0.5}
    return build_runs({"stage": stages, "run": [{"name": "r", "scorer": scorer, "policy": policy}]})


def scores(runs, *texts):
    """The first run's score after each of one user's writings."""
    engine, found = Engine(runs), []
    for number, text in enumerate(texts):
        engine.adopt(engine.play([Writing("someone", number, text=text)]))
        found.append(float(engine.answers.scores[0, 0]))
    return found


def tiny_nli(folder, encoder, names=("contradiction", "ENTAILMENT", "neutral")):
    """The encoder under a random head, made steep so that pairs get different answers."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = AutoModelForSequenceClassification.from_pretrained(
            encoder, id2label=dict(enumerate(names))
        )
    for name, weights in network.named_parameters():
        if name.endswith(("value.weight", "attention.output.dense.weight")):
            weights.data *= 30
        elif name.endswith(("pooler.dense.weight", "classifier.weight")):
            weights.data *= 8
    network.save_pretrained(folder)
    AutoTokenizer.from_pretrained(encoder).save_pretrained(folder)
    return folder
