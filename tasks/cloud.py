"""What a run on Prefect Cloud should know."""

from urllib.parse import urlsplit

from prefect.settings import get_current_settings

_RATE_LIMITS = (
    "Prefect Cloud limits logs and events, to 2,000 a minute on its Hobby plan and 15,000 on Pro. "
    "A page's task emits three, so those plans record about 11 and 80 pages a second. For more, "
    "use --task-per document, or a Prefect server of your own."
)


def cloud_notice() -> str | None:
    """None unless Prefect's API is Cloud's."""
    host = urlsplit(get_current_settings().api.url or "").hostname or ""
    return _RATE_LIMITS if host.endswith(".prefect.cloud") else None
