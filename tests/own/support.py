"""Small corpora, runs and an OpenAI-compatible server for the tests of a team's own stages."""

import json
import math
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

from erisk_runs import User, Writing
from erisk_runs.core.engine import Engine
from erisk_runs.core.stage import Batch
from erisk_runs.evaluation.scoring import rounds_of
from erisk_runs.runs_file import build_runs

EXAMPLES = Path(__file__).parents[2] / "examples"
PLAIN = {"kind": "threshold", "threshold": 0.5}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(dedent(text).lstrip("\n"), encoding="utf-8")


def user(nick, *texts, label=0):
    return User(nick, label, tuple(Writing(nick, n, text=text) for n, text in enumerate(texts)))


def runs_of(scorer, policy=PLAIN, folder="."):
    return build_runs({"run": [{"name": "r", "scorer": scorer, "policy": policy}]}, Path(folder))


def scores(runs, *texts):
    """The first run's scorer, on one round with a user for each text."""
    writings = [Writing(f"u{n}", 0, text=text) for n, text in enumerate(texts)]
    return runs.runs[0].scorer.step(Batch(writings, states=[None] * len(texts))).scores.tolist()


def play(runs, users):
    """The first run's ranking scores after each round."""
    engine, played = Engine(runs), []
    with closing(runs):
        for writings in rounds_of(users):
            engine.adopt(engine.play(writings))
            played.append(engine.answers.scores[0].tolist())
    return played


def completion(content, *tokens):
    """A reply. Each of `tokens` maps the likeliest tokens to their chances, the chosen first."""
    listed = [[{"token": t, "logprob": math.log(p)} for t, p in top.items()] for top in tokens]
    logprobs = {"content": [{**top[0], "top_logprobs": top} for top in listed]} if tokens else None
    return {"choices": [{"message": {"content": content}, "logprobs": logprobs}]}


def judge(question):
    yes = 0.6 if "awake" in question else 0.2
    return 200, completion("Yes", {"Yes": yes, "No": 0.8 - yes, "The": 0.1})


class ChatServer(ThreadingHTTPServer):
    """Serves the model "judge" on loopback. `answer` maps a question to a status and a body."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.weights, self.delay = judge, "first", 0
        self.requests, self.keys, self.busy, self.busiest = [], [], [], 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that timed out has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": "judge", "root": self.server.weights}]})

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.keys.append(self.headers["Authorization"])
        server.busy.append(self)
        server.busiest = max(server.busiest, len(server.busy))
        time.sleep(server.delay)
        server.busy.remove(self)
        self._send(*server.answer(request["messages"][-1]["content"]))

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
