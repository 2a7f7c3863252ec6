"""What a user may ask of one `run`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Options:
    max_seconds: float | None = None
    max_rounds: int | None = None
    join_at: int | None = None
    join_users: Sequence[str] = ()
    accept_changes: bool = False  # of code, settings or models
    accept_server: bool = False  # the same campaign at a new address, or with a new token
    resend: bool = False  # the last round's answers, even those that the server took
    carry_on: bool = False  # keep a broken run's last answers instead of waiting for a fix
    overrides: Mapping[str, Any] = field(default_factory=dict)  # of the runs file's settings
