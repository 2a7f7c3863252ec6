"""What the mock can be asked to do. The readings are those that teams have met in practice."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Advance(StrEnum):
    """When a round ends: on the last run's POST, on the next GET, or a while after the POST."""

    POST = auto()
    GET = auto()
    LAG = auto()


class Duplicates(StrEnum):
    """What becomes of a run's second answer in one round."""

    REFUSE = auto()
    OVERWRITE = auto()
    IGNORE = auto()
    NEXT = auto()


class Success(StrEnum):
    """The body of the reply to a stored answer."""

    ECHO = auto()
    NULL = auto()
    NOTHING = auto()


class Mishap(StrEnum):
    ERROR_BEFORE = "error-before"  # 5xx, with nothing stored
    ERROR_AFTER = "error-after"  # 5xx, after storing
    RATE_LIMIT = "rate-limit"  # 429 with Retry-After
    LOST_REQUEST = "lost-request"
    LOST_REPLY = "lost-reply"
    SLOW = "slow"  # stored at once, answered late
    CUT_OFF = "cut-off"
    HTML = "html"  # a proxy's page that quotes the URL, before or after storing
    EMPTY = "empty"  # `200 []` to a POST, with nothing stored, or a stray `[]` to a GET
    OUTAGE = "outage"  # 503 to everything for a while
    GATEWAY_TIMEOUT = "gateway-timeout"  # 504 at once, and stored a while later
    EMPTY_SPELL = "empty-spell"  # `[]` to every GET for a while
    STALE = "stale"  # the round before to every GET for a while, as from a cache
    RENAMED = "renamed"  # the texts under another key for a while
    ODD_ITEM = "odd-item"  # for the rest of the round: no nick, no number or a second writing
    LATE_STORE = "late-store"  # 504, and stored only when the run comes again, which is too late


@dataclass(frozen=True)
class Behaviour:
    runs: int = 5
    token: str | None = None  # None takes any
    feed: str | None = None  # None serves both
    advance: Advance = Advance.POST
    duplicates: Duplicates = Duplicates.REFUSE
    success: Success = Success.ECHO
    first_round: int = 0
    late_users: float = 0  # the share of users who first write in a later round
    fault_rate: float = 0  # the share of requests that meet a mishap
    mishaps: tuple[Mishap, ...] = tuple(m for m in Mishap if m is not Mishap.LATE_STORE)
    lag_seconds: float = 0.5
    slow_seconds: float = 2
    busy_seconds: float = 2  # behind a gateway that has timed out
    outage_seconds: float = 20  # and the other spells
    retry_after_seconds: int = 1
    seed: int = 0
