"""Small files of posts, whose labels follow from their words."""

import csv
import json
import random

TOPICS = {"food": ["tea", "soup"], "games": ["chess", "dice"], "weather": ["rain", "snow"]}
FILLERS = ["the", "again", "today", "some", "more"]
WORDS = [*FILLERS, *(word for words in TOPICS.values() for word in words)]
QUICK = {"kind": "linguistic", "epochs": 15, "learning_rate": 0.01}
# The mark that the linguistic features tell each label by.
MARKS = {"calm": ".", "loud": "!!", "unsure": "??"}
CATEGORIES = {"OBJECTIFICATION": "!!", "SEXUAL-VIOLENCE": "??"}


def topical(count, seed=0):
    """Texts and their topics."""
    draw = random.Random(seed)
    topics = [list(TOPICS)[n % len(TOPICS)] for n in range(count)]
    words = ([draw.choice(TOPICS[topic]), *draw.choices(FILLERS, k=2)] for topic in topics)
    return [" ".join(draw.sample(row, 3)) for row in words], topics


def marked(count=90, **extra):
    texts, labels = topical(count)[0], [list(MARKS)[n // 3 % 3] for n in range(count)]
    return [
        {"id": f"p{n}", "text": text + MARKS[label], "label": label, **extra}
        for n, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]


def write_csv(path, rows, **options):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **options)
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_json(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def exist(count=80, labelled=True):
    """Five of six annotators go by a post's marks."""
    posts = {}
    for n, text in enumerate(topical(count)[0]):
        found = [name for bit, name in enumerate(CATEGORIES) if n % 4 >> bit & 1]
        tweet = " ".join([text, *map(CATEGORIES.get, found)])
        post = {"id_EXIST": str(100 + n), "lang": "en", "tweet": tweet}
        votes = {
            "labels_task1": ["YES" if found else "NO"] * 5 + ["NO"],
            "labels_task2": ["DIRECT" if found else "-"] * 5 + ["-"],
            "labels_task3": [found or ["-"]] * 5 + [["UNKNOWN"]],
        }
        posts[post["id_EXIST"]] = post | (votes if labelled else {})
    return posts
