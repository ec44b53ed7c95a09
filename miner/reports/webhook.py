"""Posts the digest to a Slack-style webhook. Its address is a secret, so no message names it."""

import logging

import httpx

from schemas.errors import FailmineError, UnavailableError
from schemas.settings.miner import ScheduleSettings

TIMEOUT_SECONDS = 10


def address(settings: ScheduleSettings) -> str:
    if settings.webhook_url is None:
        raise FailmineError("no webhook is configured. Set schedule.webhook_url in failmine.toml.")
    return str(settings.webhook_url.get_secret_value())


def post(url: str, text: str) -> None:
    """Raises UnavailableError if another try may succeed."""
    # httpx logs each request's address at this level.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        with httpx.stream("POST", url, json={"text": text}, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
    except httpx.HTTPError as error:
        raise UnavailableError(f"the webhook could not be reached ({type(error).__name__})") from None
    if status in (408, 429) or status >= 500:
        raise UnavailableError(f"the webhook answered {status}")
    if status >= 300:
        raise FailmineError(f"the webhook answered {status}. Check schedule.webhook_url.")
