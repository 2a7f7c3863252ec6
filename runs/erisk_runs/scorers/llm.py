"""A language model behind OpenAI-compatible servers, asked a question about each writing."""

import json
import math
import os
import re
from typing import Any, ClassVar

import numpy as np
import structlog
from pydantic import Field, HttpUrl, ValidationError, field_validator

from erisk_runs.cache import CachedScorer
from erisk_runs.digests import digest_of
from erisk_runs.errors import InputError, suggest
from erisk_runs.own.child import SECRETS
from erisk_runs.own.sample import WRITING
from erisk_runs.own.waiting import resolved
from erisk_runs.scorers._chat import Json, ServerError, Servers
from erisk_runs.stage import Batch, Step
from erisk_runs.writing import Writing

PLACE = "{text}"
REPLY_TOKENS = 4  # room for "**Yes" or a leading newline
# Servers read <|im_end|>, </s> or [INST] in a message as the chat template's own tokens.
_CONTROL_TOKEN = re.compile(r"[<\[](?=[^\s<>\[\]]+[>\]])")

log = structlog.get_logger()


class Llm(CachedScorer):
    """P(yes) / (P(yes) + P(no)), or 1 and 0 from the reply where a server gives no logprobs."""

    url: list[str] = Field(min_length=1)  # each up to /v1, and serving the same model
    model: str
    prompt: str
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
    neutral: ClassVar = (*CachedScorer.neutral, "url", "concurrency", "timeout", "api_key_env")
    _servers: Servers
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
        if PLACE not in prompt:
            raise ValueError(f"must hold {PLACE} where the writing goes")
        return prompt

    def model_post_init(self, _context: Any) -> None:
        """Try every server, so that one that cannot work is named at once."""
        self._servers = Servers(self.url, self._key(), self.concurrency, self.timeout)
        try:
            served = {resolved(self._try(url)) for url in self._servers.urls}
        finally:
            self.close()
        self._version = digest_of(self.sources()) + "".join(sorted(served))

    @property
    def tolerance(self) -> float:
        return 0.05  # servers batch requests as they come, in low precision

    def version(self) -> str:
        return self._version

    def score(self, batch: Batch) -> Step:
        bodies = [self._body(writing) for writing in batch.writings]
        scores = [self._read(reply) for reply in resolved(self._servers.complete(bodies))]
        if unclear := scores.count(None):
            log.warning("LLM replies were neither yes nor no", count=unclear, of=len(scores))
        return Step(np.array([self.unclear if score is None else score for score in scores]))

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
        try:
            listed = {m["id"]: m for m in (await self._servers.request(url, "models"))["data"]}
        except ServerError, KeyError, TypeError:  # not every server lists its models
            listed = {}
        if listed and not {self.model, f"{self.model}:latest"} & listed.keys():
            raise InputError(f"{url} has no model '{self.model}'; {suggest(self.model, listed)}")
        reply = await self._servers.request(url, "chat/completions", self._body(WRITING))
        if self._read(reply) is None:
            raise InputError(
                f"'{self.model}' at {url} answers neither '{self.yes}' nor '{self.no}': "
                "ask for one of them in the prompt, and turn any reasoning off with 'request'"
            )
        entry = listed.get(self.model, {})
        return json.dumps([entry.get("root"), entry.get("meta")], sort_keys=True)

    def _body(self, writing: Writing) -> Json:
        text = _CONTROL_TOKEN.sub(r"\g<0> ", writing.content[: self.max_characters])
        question = self.prompt.replace(PLACE, json.dumps(text, ensure_ascii=False))
        said = {"system": self.system, "user": question}
        return {
            "model": self.model,
            "messages": [{"role": role, "content": words} for role, words in said.items() if words],
            "temperature": 0,
            "max_tokens": REPLY_TOKENS,
            **({"logprobs": True, "top_logprobs": self.logprobs} if self.logprobs else {}),
            **self.request,
        }

    def _read(self, reply: Json) -> float | None:
        try:
            choice = reply["choices"][0]
            tokens = (choice.get("logprobs") or {}).get("content") or []
            # The answer is at the first word, past any blanks and markup.
            first = next((token for token in tokens if _word(token["token"])), None)
            if first and (score := self._odds(first.get("top_logprobs") or [])) is not None:
                return score
            word = _word(choice["message"].get("content") or "")
        except AttributeError, LookupError, TypeError:
            raise ServerError("the LLM server's reply is not a chat completion") from None
        return {self.yes.lower(): 1.0, self.no.lower(): 0.0}.get(word)

    def _odds(self, likeliest: list[Json]) -> float | None:
        chances = [(_word(top["token"]), math.exp(top["logprob"])) for top in likeliest]
        yes, no = (sum(p for w, p in chances if w == word.lower()) for word in (self.yes, self.no))
        if not yes + no:
            return None
        # A word that is not listed has at most the chance of the last one, and of all the rest.
        unlisted = min(min(p for _, p in chances), max(0, 1 - sum(p for _, p in chances)))
        yes, no = yes or unlisted, no or unlisted
        return yes / (yes + no)


def _word(text: str) -> str:
    """The first word, in lower case. Some servers show a tokenizer's mark for a space."""
    found = re.search(r"[^\W_Ġ]+", text)
    return found[0].lower() if found else ""
