"""A language model behind OpenAI-compatible servers, asked a question about each writing."""

import asyncio
import json
import math
import os
import re
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, ClassVar, cast

import httpx
import numpy as np
import structlog
from pydantic import Field, HttpUrl, ValidationError, field_validator

from erisk_runs.core.cached import CachedStage
from erisk_runs.core.output import Gives, Output
from erisk_runs.core.parts import Part, part_of
from erisk_runs.core.sample import SAMPLE
from erisk_runs.core.stage import Batch
from erisk_runs.core.writing import Writing
from erisk_runs.own.subprocess import SECRETS
from erisk_runs.own.waiting import resolved
from erisk_runs.support.errors import InputError, Unavailable, suggest
from erisk_runs.support.files import digest_of
from erisk_runs.support.http import retry_after
from erisk_runs.support.settings import optional

Json = dict[str, Any]
CONNECT_SECONDS = 10
TRIES = 3  # of all servers, with no reply between, before the finished replies are given up
PAUSE_SECONDS = 0.5
PATIENCE_SECONDS = 120  # beyond those tries, while a server names a time; limits go by the minute
_HINTS = {
    400: "; is the prompt too long for the model, or does the server need logprobs = 0?",
    401: "; name the variable that holds its key in 'api_key_env'",
    404: "; 'url' usually ends in /v1, and 'model' must be one that it serves",
}
PLACE = re.compile(r"\{(text|opening|parent|replies|others|question)\}")
NEWER_LIMIT = "max_completion_tokens"
LEAST_CHANCE = 0.25  # of yes and no together; below it, the model meant to say something else
REPLY_TOKENS = 4  # room for "**Yes" or a leading newline
# Servers read <|im_end|>, </s> or [INST] in a message as the chat template's own tokens.
_CONTROL_TOKEN = re.compile(r"[<\[](?=[^\s<>\[\]]+[>\]])")

log = structlog.get_logger()


class ServerError(Unavailable):
    """The message never holds a server's own words, which may quote a writing or a key."""


class Refusal(InputError):
    """The fault lies with the request, so another server or a later try would do no better."""


class Servers:
    """Each is asked a limited number of questions at a time, and rests as long as it asks to."""

    def __init__(self, urls: Sequence[str], key: str, concurrency: int, seconds: float) -> None:
        self.urls = [url.rstrip("/") for url in urls]
        self.concurrency, self.seconds = concurrency, seconds
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client: httpx.AsyncClient | None = None
        self._ready_at = dict.fromkeys(self.urls, 0.0)
        self._limit_name = dict.fromkeys(self.urls, "max_tokens")

    async def complete(self, bodies: Sequence[Json], urls: Sequence[str] = ()) -> list[Json]:
        """The replies in order. When a server fails, the others take over its share."""
        patience = 0 if urls else PATIENCE_SECONDS  # a named one is being tried at the start
        urls, waiting, replies = urls or self.urls, deque(range(len(bodies))), {}
        failures: dict[str, ServerError] = {}

        async def work(url: str) -> None:
            while waiting and url not in failures and self._ready_at[url] <= time.monotonic():
                row = waiting.popleft()
                try:
                    replies[row] = await self._completion(url, bodies[row])
                except Refusal:
                    waiting.clear()
                    raise
                except ServerError as error:
                    waiting.appendleft(row)
                    failures[url] = error

        stops: dict[int, list[float]] = {}  # their times, by the number of replies until then
        while waiting:
            if (rest := min(self._ready_at[url] for url in urls) - time.monotonic()) > 0:
                log.warning("waiting, as the LLM servers ask", seconds=round(rest, 1))
                await asyncio.sleep(rest)
            workers = (work(url) for _ in range(self.concurrency) for url in urls)
            for error in filter(None, await asyncio.gather(*workers, return_exceptions=True)):
                raise error
            if waiting and all(u in failures or self._ready_at[u] > time.monotonic() for u in urls):
                (times := stops.setdefault(len(replies), [])).append(now := time.monotonic())
                asked_to_wait = any(self._ready_at[url] > now for url in urls)
                if len(times) >= TRIES and not (asked_to_wait and now - times[0] < patience):
                    raise ServerError("; ".join(map(str, failures.values())))
                failures.clear()
                await asyncio.sleep(PAUSE_SECONDS * min(len(times), TRIES))
        for failure in failures.values():
            log.warning("other LLM servers took over", cause=str(failure))
        return [replies[row] for row in range(len(bodies))]

    async def models(self, url: str) -> dict[str, Json]:
        """By name; none for a server that does not list them."""
        try:
            return {m["id"]: m for m in self._read(url, await self._send(url, "models"))["data"]}
        except InputError, KeyError, TypeError:
            return {}

    async def _completion(self, url: str, body: Json) -> Json:
        """Some servers know the limit of a reply only by its newer name, and say so."""
        name = self._limit_name[url]
        limit = {} if body.keys() & {"max_tokens", NEWER_LIMIT} else {name: REPLY_TOKENS}
        response = await self._send(url, "chat/completions", body | limit)
        if "max_tokens" in limit and response.is_client_error and NEWER_LIMIT in response.text:
            self._limit_name[url] = NEWER_LIMIT
            return await self._completion(url, body)
        return self._read(url, response)

    async def _send(self, url: str, path: str, body: Json | None = None) -> httpx.Response:
        try:
            async with asyncio.timeout(self.seconds):
                return await self._open().request(
                    "POST" if body else "GET", f"{url}/{path}", json=body
                )
        except (httpx.HTTPError, TimeoutError) as error:
            raise ServerError(f"no answer from {url} ({type(error).__name__})") from None

    def _read(self, url: str, response: httpx.Response) -> Json:
        if not response.is_success:
            wait, status = (
                retry_after(response.headers.get("retry-after", "")),
                response.status_code,
            )
            self._ready_at[url] = max(self._ready_at[url], time.monotonic() + wait)
            kind = Refusal if status in {400, 413, 422} else ServerError
            raise kind(f"{url} answered with status {status}{_HINTS.get(status, '')}")
        try:
            return dict(response.json())
        except TypeError, ValueError:
            raise ServerError(f"{url} did not answer with a JSON object") from None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.aclose()

    def _open(self) -> httpx.AsyncClient:
        self._client = self._client or httpx.AsyncClient(
            headers=self._headers,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            # A server may close an idle connection just as it is used again.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            mounts={
                f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")
            },  # no proxy
        )
        return self._client


class Llm(CachedStage):
    """P(yes) / (P(yes) + P(no)), or 1 and 0 from the reply where a server gives no logprobs.

    With `questions`, it gives that for each as a vector, and their mean as its score.
    """

    url: list[str] = Field(min_length=1)  # each up to /v1, and serving the same model
    model: str
    prompt: str
    questions: list[str] = optional([], max_length=1000)  # each takes the place of {question}
    system: str | None = None
    yes: str = Field("yes", pattern=r"^\w+$")
    no: str = Field("no", pattern=r"^\w+$")
    unclear: float = 0.0  # the score of a reply that is neither
    max_characters: int = Field(4000, ge=1)
    logprobs: int = Field(20, ge=0)  # how many likeliest tokens to ask for
    request: dict[str, Any] = Field(default_factory=dict)  # further fields for each request
    concurrency: int = Field(8, ge=1, le=1024)  # for each server
    timeout: float = Field(120.0, gt=0)  # seconds for a request
    api_key_env: str | None = None
    batch: int = Field(256, ge=1)
    neutral: ClassVar = (*CachedStage.neutral, "url", "concurrency", "timeout", "api_key_env")
    _servers: Servers
    _digest: str
    _version: str

    @field_validator("url", mode="before")
    @classmethod
    def _one_or_several(cls, urls: Any) -> Any:
        urls = urls if isinstance(urls, list) else [urls]
        try:
            parsed = [HttpUrl(url) for url in urls]
        except ValidationError:
            raise ValueError("must be an address such as http://127.0.0.1:8000/v1") from None
        if any(url.username or url.password or url.query for url in parsed):
            raise ValueError("is stored, so it may hold no password or query; use 'api_key_env'")
        return urls

    @field_validator("prompt")
    @classmethod
    def _has_a_place(cls, prompt: str) -> str:
        if not set(PLACE.findall(prompt)) - {"question"}:
            raise ValueError("must hold {text} where the writing goes, or a part such as {opening}")
        return prompt

    def model_post_init(self, _context: Any) -> None:
        """Try every server, so that one that cannot work is named at once."""
        if self.questions and "{question}" not in self.prompt:
            raise InputError("with 'questions', the 'prompt' must hold {question}")
        self._servers = Servers(self.url, self._key(), self.concurrency, self.timeout)
        try:
            served = {resolved(self._try(url)) for url in self._servers.urls}
        finally:
            self.close()
        self._digest = digest_of(self.sources())
        self._version = self._digest + "".join(sorted(served))

    @property
    def tolerance(self) -> float:
        return 0.05  # servers batch requests as they come, in low precision

    @property
    def loaded_sources(self) -> str:
        return self._digest

    def version(self) -> str:
        return self._version

    def compute(self, batch: Batch) -> Output:
        bodies = [self._body(w, question) for w in batch.writings for question in self._asked]
        scores = [self._read(reply) for reply in resolved(self._servers.complete(bodies))]
        if unclear := scores.count(None):
            log.warning("LLM replies were neither yes nor no", count=unclear, of=len(scores))
        answers = np.array([self.unclear if score is None else score for score in scores])
        if not self.questions:
            return Output(answers)
        vectors = answers.reshape(len(batch.writings), -1)
        return Output(vectors.mean(axis=1), vectors)

    def require(self, wanted: Gives) -> None:
        if wanted is not Gives.VECTORS or not self.questions:
            super().require(wanted)

    @property
    def _asked(self) -> list[str]:
        return self.questions or ["{question}"]

    def close(self) -> None:
        resolved(self._servers.close())

    def _key(self) -> str:
        if self.api_key_env is None:
            return ""
        if self.api_key_env.upper() in SECRETS:
            raise InputError(f"'api_key_env': {self.api_key_env} is not for an LLM server")
        if not (key := os.environ.get(self.api_key_env, "").strip()):
            # Not named, since it may be the key itself, put here by mistake.
            raise InputError("the environment variable that 'api_key_env' names is not set")
        return key

    async def _try(self, url: str) -> str:
        """What a server says of the weights behind the model's name, once it has scored a text."""
        listed = await self._servers.models(url)
        if listed and not {self.model, f"{self.model}:latest"} & listed.keys():
            raise InputError(f"{url} has no model '{self.model}'; {suggest(self.model, listed)}")
        for user in reversed(SAMPLE):  # a model may decline one text and judge the next
            [reply] = await self._servers.complete(
                [self._body(user.writings[0], self._asked[0])], [url]
            )
            if self._read(reply) is not None:
                break
        else:
            raise InputError(
                f"'{self.model}' at {url} answers neither '{self.yes}' nor '{self.no}': "
                "ask for one of them in the prompt, and turn any reasoning off with 'request'"
            )
        entry = listed.get(self.model, {})
        return json.dumps([entry.get("root"), entry.get("meta")], sort_keys=True)

    def _body(self, writing: Writing, question: str) -> Json:
        def filling(place: re.Match[str]) -> str:
            """All places are filled in one pass, so that a text's own braces stay text."""
            if place[1] == "question":
                return question
            text = part_of(writing, cast(Part, place[1].replace("text", "own")))
            text = _CONTROL_TOKEN.sub(r"\g<0> ", text[: self.max_characters])
            return json.dumps(text, ensure_ascii=False)

        said = {"system": self.system, "user": PLACE.sub(filling, self.prompt)}
        return {
            "model": self.model,
            "messages": [{"role": role, "content": words} for role, words in said.items() if words],
            "temperature": 0,
            **({"logprobs": True, "top_logprobs": self.logprobs} if self.logprobs else {}),
            **self.request,
        }

    def _read(self, reply: Json) -> float | None:
        try:
            choice = reply["choices"][0]
            tokens = (choice.get("logprobs") or {}).get("content") or []
            # The answer is at the first word, past any blanks and markup.
            first = next((token for token in tokens if _word(token["token"])), None)
            if first and first.get("top_logprobs"):
                return self._odds(first["top_logprobs"])
            word = _word(choice["message"].get("content") or "")
        except AttributeError, LookupError, TypeError:
            raise ServerError("the LLM server's reply is not a chat completion") from None
        return {self.yes.lower(): 1.0, self.no.lower(): 0.0}.get(word)

    def _odds(self, likeliest: list[Json]) -> float | None:
        chances = [(_word(top["token"]), math.exp(top["logprob"])) for top in likeliest]
        yes, no = (sum(p for w, p in chances if w == word.lower()) for word in (self.yes, self.no))
        if yes + no < LEAST_CHANCE:
            return None
        # A word that is not listed has at most the chance of the last one, and of all the rest.
        unlisted = min(min(p for _, p in chances), max(0, 1 - sum(p for _, p in chances)))
        yes, no = yes or unlisted, no or unlisted
        return yes / (yes + no)


def _word(text: str) -> str:
    """The first word, in lower case. Some servers show a tokenizer's mark for a space."""
    found = re.search(r"[^\W_Ġ]+", text)
    return found[0].lower() if found else ""
