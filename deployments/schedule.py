"""The inbox that `pagemill serve` is given, checked before anything starts."""

import os
from dataclasses import dataclass

from pagemill.errors import UsageError

DEFAULT_CRON = "*/5 * * * *"


@dataclass(frozen=True)
class Inbox:
    """A folder, pattern or bucket prefix, whose new files are converted on a schedule."""

    path: str
    workspace: str
    cron: str | None  # None keeps the schedule that there is


def inbox_of(path: str | None, workspace: str | None, cron: str | None) -> Inbox | None:
    if path is None:
        if cron is not None:
            raise UsageError("--cron says when to convert an inbox. Give --inbox and --workspace.")
        return None
    if not path or not workspace:
        raise UsageError("--inbox needs a folder to watch, and a --workspace for the results.")
    cron = cron and " ".join(cron.split())
    if cron is not None and not _is_cron(cron):
        raise UsageError(
            f"--cron {cron!r} is not a schedule. Give five fields in quotes: '0 2 * * *' is "
            "two o'clock each night."
        )
    return Inbox(absolute(path), absolute(workspace), cron)


def absolute(path: str) -> str:
    """A run may start days later, from another folder."""
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))


def _is_cron(cron: str) -> bool:
    from prefect.client.schemas.schedules import CronSchedule

    try:
        CronSchedule(cron=cron)
    except ValueError:
        return False
    return True
