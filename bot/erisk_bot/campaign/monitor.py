"""Telling the team how it goes: the progress bar, the log, alarms and the webhook."""

import asyncio
import threading
import time
from datetime import timedelta

import httpx
import structlog
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed
from tqdm import tqdm

from erisk_bot import logs
from erisk_bot.journal.writer import Journal
from erisk_bot.protocol.http import client_options
from erisk_bot.settings import Settings
from erisk_runs import InputError
from erisk_runs.core.engine import Outcome
from erisk_runs.support.errors import some

LOG_EVERY_SECONDS = 30
FAILURES_TO_ALARM = 5

log = structlog.get_logger()


class Monitor:
    """An alarm has a topic. It is raised once, and stands in the journal until it is cleared."""

    def __init__(self, journal: Journal, settings: Settings) -> None:
        self.journal, self.settings = journal, settings
        self.round = journal.last_round()
        self.doing = "starting"
        self._alarms: dict[str, str] = {}
        self._progress_at = self._logged_at = time.monotonic()
        self._logged_round = done = 0 if self.round is None else self.round + 1
        self._bar = tqdm(desc="rounds", initial=done, unit="round", disable=None, smoothing=0.05)
        self._notifying: list[threading.Thread] = []

    def committed(self, number: int, outcome: Outcome, expected_rounds: int) -> None:
        self.round, self._progress_at = number, time.monotonic()
        self.clear("stall")
        logs.skipped(number, outcome.skips)
        self._bar.total = max(expected_rounds, number + 1)
        self._bar.update(number + 1 - self._bar.n)
        elapsed = self._progress_at - self._logged_at
        if self._bar.disable and elapsed > LOG_EVERY_SECONDS:
            pace = elapsed / max(number + 1 - self._logged_round, 1)
            left = timedelta(seconds=round(pace * (self._bar.total - number - 1)))
            log.info("progress", round=number, of=self._bar.total, time_left=str(left))
            self._logged_at, self._logged_round = self._progress_at, number + 1

    def retrying(self, what: str, cause: str, wait: float) -> None:
        log.warning("retrying", what=what, cause=cause, round=self.round, wait=round(wait, 2))
        self.journal.note("retry", self.round, what=what, cause=logs.redact(cause))

    def misfiled(self, answers: list[tuple[int, int]]) -> None:
        """Record each round and run for which the server may hold a stale answer."""
        if not answers:
            self.clear("misfiled")
            return
        known = {(event["round"], event["run"]) for event in self.journal.events("misfiled")}
        for number, run in (answer for answer in answers if answer not in known):
            log.warning("an answer may be misfiled", round=number, run=run)
            self.journal.note("misfiled", number, run=run)
        places = some(f"run {run} in round {number}" for number, run in answers)
        self.alarm(
            "misfiled",
            f"after a resend, the server may hold an earlier round's answer for {places}. "
            "The bot puts the runs back in step by itself",
        )

    def alarm(self, topic: str, message: str) -> None:
        if topic not in self._alarms:
            self._alarms[topic] = message = logs.redact(message)
            log.error("alarm", topic=topic, message=message, round=self.round)
            self.journal.note("alarm", self.round, {"alarms": self._alarms}, message=message)
            sender = threading.Thread(target=notify, args=(self.settings, "alarm", message))
            self._notifying = [*filter(threading.Thread.is_alive, self._notifying), sender]
            sender.start()

    def clear(self, topic: str) -> None:
        if self._alarms.pop(topic, None):
            log.info("alarm over", topic=topic)
            self.journal.set_facts(alarms=self._alarms)

    async def watch(self) -> None:
        """Raise the alarm when rounds stop coming, whatever the reason. Nothing is cut off."""
        limit = self.settings.stall_seconds
        while True:
            idle = time.monotonic() - self._progress_at
            if idle >= limit:
                self.alarm("stall", f"stalled: no new round for {idle:.0f} s, while {self.doing}")
            await asyncio.sleep(limit - idle if idle < limit else limit / 10)

    def close(self) -> None:
        self._bar.close()
        for sender in self._notifying:
            sender.join()


def notify(settings: Settings, event: str, message: str) -> None:
    """POST to the team's webhook. Slack and Mattermost read `text`, and Discord `content`."""
    if not settings.notify_url:
        return
    url, text = settings.notify_url.get_secret_value(), logs.redact(f"erisk-bot {event}: {message}")
    logs.hide(url)
    retrying = Retrying(
        retry=retry_if_exception_type(httpx.HTTPError),
        stop=stop_after_attempt(3),
        wait=wait_fixed(settings.backoff_seconds),
        reraise=True,
    )
    try:
        with httpx.Client(timeout=5, **client_options(url)) as http:
            body = {"event": event, "text": text, "content": text}
            retrying(lambda: http.post(url, json=body).raise_for_status())
    except Exception as error:  # whatever it is, the campaign's outcome stands
        cause = str(error) if isinstance(error, InputError) else type(error).__name__
        log.warning("the notification was not delivered", cause=cause)
