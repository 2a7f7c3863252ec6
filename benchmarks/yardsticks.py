"""The clients that ours is held against. Each plays a mock server, and prints what it timed.

python -m benchmarks.yardsticks floor URL FEED
python -m benchmarks.yardsticks bare URL FEED
python -m benchmarks.yardsticks plain URL TRAINING-CORPUS
"""

import json
import random
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import orjson

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RUNS = 5
SAMPLE_EVERY = 50  # rounds
INDEXED_WRITINGS = 2000


def floor(url: str, feed: str) -> dict[str, float]:
    """Computes and stores nothing, with the HTTP library of the plain bot."""
    with httpx.Client(base_url=url, trust_env=False, timeout=None) as http:

        def ask(method: str, path: str, body: bytes | None) -> bytes:
            return http.request(method, path, content=body).raise_for_status().content

        return _answer_blankly(ask, feed)


def bare(url: str, feed: str) -> dict[str, float]:
    """The floor without an HTTP library: nearly all of its time is the server's."""
    with closing(HTTPConnection(url.removeprefix("http://"))) as http:

        def ask(method: str, path: str, body: bytes | None) -> bytes:
            http.request(method, path, body)
            if (response := http.getresponse()).status != 200:
                raise SystemExit(f"{path}: HTTP {response.status}")
            return response.read()

        return _answer_blankly(ask, feed)


def plain(url: str, corpus: str) -> dict[str, float]:
    """The paper's method as teams write it, on a sample of rounds, scaled to all the writings.

    The sample is spread over the campaign. Start-up is left out and the index is small, both of
    which flatter it.
    """
    from annoy import AnnoyIndex
    from sentence_transformers import SentenceTransformer

    from erisk_bot.corpus import read_corpus

    model, index = SentenceTransformer(MODEL), AnnoyIndex(384, "angular")
    known = [(w.content, u.label) for u in read_corpus([Path(corpus)]).users for w in u.writings]
    texts, labels = zip(*random.Random(0).sample(known, INDEXED_WRITINGS), strict=True)
    for item, vector in enumerate(model.encode(list(texts))):
        index.add_item(item, vector)
    index.build(10)

    windows: dict[str, deque[float]] = defaultdict(lambda: deque([0.0] * 7, 7))
    answers: dict[str, dict[str, object]] = {}
    seconds = timed = total = 0.0
    with httpx.Client(base_url=url, trust_env=False, timeout=None) as http:
        while True:
            began = time.perf_counter()
            if not (items := http.get("/getwritings/token").json()):
                return {"seconds": seconds * total / timed, "writings_a_second": timed / seconds}
            for item in items:
                answers.setdefault(item["nick"], {"nick": item["nick"], "decision": 0, "score": 0})
            total += len(items)
            if items[0]["number"] % SAMPLE_EVERY != SAMPLE_EVERY // 2:
                for run in range(RUNS):
                    http.post(f"/submit/token/{run}", content=orjson.dumps([*answers.values()]))
                continue
            vectors = model.encode([f"{item['title']} {item['content']}" for item in items])
            for item, vector in zip(items, vectors, strict=True):
                found = zip(*index.get_nns_by_vector(vector, 19, -1, True), strict=True)
                near = [distance for neighbour, distance in found if labels[neighbour]]
                window, answer = windows[item["nick"]], answers[item["nick"]]
                window.append(2 - sum(near) / len(near) if near else 0.0)
                alert = answer["decision"] or len(near) == 19 or sum(window) / 7 > 1
                answer.update(decision=int(bool(alert)), score=window[-1])
            for run in range(RUNS):
                http.post(f"/submit/token/{run}", json=[*answers.values()]).raise_for_status()
            seconds, timed = seconds + time.perf_counter() - began, timed + len(items)


def _answer_blankly(ask: Callable[[str, str, bytes | None], bytes], feed: str) -> dict[str, float]:
    """Every user is in the first round, so one answer serves all."""
    began, key = time.perf_counter(), "nick" if feed == "writings" else "targetSubject"
    answer = b""
    while items := orjson.loads(ask("GET", f"/get{feed}/token", None)):
        answer = answer or orjson.dumps(
            [{"nick": item[key], "decision": 0, "score": 0.0} for item in items]
        )
        for run in range(RUNS):
            ask("POST", f"/submit/token/{run}", answer)
    return {"seconds": time.perf_counter() - began}


if __name__ == "__main__":
    print(json.dumps({"floor": floor, "bare": bare, "plain": plain}[sys.argv[1]](*sys.argv[2:])))
