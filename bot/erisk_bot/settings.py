"""Settings, from options, the environment or `.env`, in that order."""

from difflib import get_close_matches
from ipaddress import ip_address
from typing import Any, Literal, Self
from urllib.parse import unquote, urlsplit

import structlog
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, DotEnvSettingsSource, SettingsConfigDict

from erisk_runs import InputError

Feed = Literal["writings", "discussions"]
MOST_RUNS = 5
USUAL_ROUNDS = {"writings": 2001, "discussions": 500}

log = structlog.get_logger()


class _Base(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ERISK_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )

    @field_validator("feed", mode="before", check_fields=False)
    @classmethod
    def _any_case(cls, feed: Any) -> Any:
        return feed.strip().lower() if isinstance(feed, str) else feed


class _Token(_Base):
    token: SecretStr | None = None


class MockSettings(_Token):
    runs: int = Field(MOST_RUNS, ge=1, le=MOST_RUNS)
    feed: Feed | None = None


class Settings(_Base):
    url: str
    token: SecretStr = Field(min_length=1)
    runs: int = Field(MOST_RUNS, ge=1, le=MOST_RUNS)
    feed: Feed = "writings"
    backoff_seconds: float = Field(1, gt=0)
    get_seconds: float = Field(120, gt=0)
    post_seconds: float = Field(1800, gt=0)
    stall_seconds: float = Field(900, gt=0)
    expected_rounds: int | None = Field(None, ge=1)
    notify_url: SecretStr | None = None
    allow_http: bool = False

    @field_validator("url")
    @classmethod
    def _base_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in {"http", "https"} or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address that begins with https://")
        steps = {"getwritings", "getdiscussions", "submit"} & set(parts.path.split("/"))
        if steps or parts.query or parts.fragment or parts.username:
            raise ValueError("must be the base URL alone, with no request, token or password")
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _keeps_the_token_safe(self) -> Self:
        if self.url.startswith("http:") and not (self.on_loopback or self.allow_http):
            raise ValueError(
                "ERISK_URL is plain http, which shows the token to the network; "
                "use https, or pass --allow-http"
            )
        token = self.token.get_secret_value()
        if len(token) > 7 and f"/{token}/" in unquote(f"{self.url}/"):
            raise ValueError("ERISK_URL holds the token; it must be the base URL alone")
        return self

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.url)

    @property
    def usual_rounds(self) -> int:
        return USUAL_ROUNDS[self.feed]

    @property
    def feed_is_set(self) -> bool:
        return "feed" in self.model_fields_set

    @classmethod
    def only(cls, **values: Any) -> Self:
        """Settings that the environment and `.env` have no say in."""
        defaults = {n: f.default for n, f in cls.model_fields.items() if not f.is_required()}
        settings = cls(_env_file=None, **defaults | values)
        settings.model_fields_set.intersection_update(values)
        return settings


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_settings[S: _Base](kind: type[S], **options: Any) -> S:
    try:
        _warn_of_misspellings()
        return kind(**{name: value for name, value in options.items() if value is not None})
    except UnicodeError:
        raise InputError(".env is not in UTF-8; save it again in that encoding") from None
    except ValidationError as error:
        raise InputError("; ".join(map(_explained, error.errors()))) from None


def known_token(settings: Settings | None) -> str:
    """The token of the settings, or else of the environment or `.env`; blank if there is none."""
    try:
        token = (settings or _Token()).token
    except UnicodeError, OSError:  # a command that needs no settings does not end on a bad .env
        token = _Token(_env_file=None).token
    return token.get_secret_value() if token else ""


def _warn_of_misspellings() -> None:
    """`.env` may hold other programs' settings too, so an unknown name is no error."""
    known = [f"ERISK_{name.upper()}" for name in Settings.model_fields]
    for name in map(str.upper, DotEnvSettingsSource(Settings).env_vars):
        if name not in known and (close := get_close_matches(name, known, 1, cutoff=0.85)):
            log.warning(f".env: {name} is no setting; did you mean {close[0]}?")


def _explained(problem: Any) -> str:
    name = "".join(f"ERISK_{part}".upper() for part in problem["loc"][:1])
    if problem["type"] == "missing":
        return f"{name} is not set in the environment or in .env"
    cause: str = problem["msg"].removeprefix("Value error, ")
    return f"{name}: {cause}" if name else cause
