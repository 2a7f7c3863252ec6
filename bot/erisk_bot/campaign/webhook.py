"""Telling the team's chat of an alarm, a failure or the finish."""

import httpx
import structlog
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from erisk_bot import logs
from erisk_bot.settings import Settings

log = structlog.get_logger()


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
        body = {"event": event, "text": text, "content": text}
        retrying(lambda: httpx.post(url, json=body, timeout=5).raise_for_status())
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        log.warning("the notification was not delivered", cause=type(error).__name__)
