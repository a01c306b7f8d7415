"""Prefect Cloud limits how often it is called, and so may any server behind a gateway."""

import httpx
from prefect.settings import get_current_settings

from pagemill.orchestration.server.connection import is_cloud_url
from pagemill.serving.replies import seconds_to_wait

_LEAST_PAUSE_SECONDS = 5  # its Hobby plan allows all runs and workers 400 requests a minute
_RATE_LIMITS = (
    "Prefect Cloud limits logs and events, to 2,000 a minute on its Hobby plan and 15,000 on Pro. "
    "A page's task emits three, so those plans record about 11 and 80 pages a second. For more, "
    "use --task-per document, or a Prefect server of your own."
)


def is_cloud() -> bool:
    return is_cloud_url(get_current_settings().api.url or "")


def cloud_notice() -> str | None:
    return _RATE_LIMITS if is_cloud() else None


def pause(seconds: float) -> float:
    """The time between two polls: this much, or on Cloud more."""
    return max(seconds, _LEAST_PAUSE_SECONDS) if is_cloud() else seconds


def retry_after(error: BaseException) -> float:
    """How long a server that has answered 429 is to be left alone, and 0 after any other error."""
    if not isinstance(error, httpx.HTTPStatusError) or error.response.status_code != 429:
        return 0
    return seconds_to_wait(error.response.headers.get("Retry-After")) or _LEAST_PAUSE_SECONDS


def describe_failure(error: httpx.HTTPError) -> str:
    cause = str(error).partition("\n")[0] or type(error).__name__
    return f"The Prefect server fails ({cause})."
