"""The inbox deployment's schedules: what `serve` does to them, and says of them."""

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from tzlocal import get_localzone_name

from pagemill.deployments.defaults import PLACEHOLDERS, Named
from pagemill.deployments.schedule import DEFAULT_CRON
from pagemill.tasks.form import overlaid
from pagemill.wording import printable


def is_set_up(inbox: DeploymentResponse) -> bool:
    return bool(inbox.schedules) or inbox.parameters.get("pdfs") not in (None, PLACEHOLDERS["pdfs"])


async def update_schedules(
    client: PrefectClient, inbox: DeploymentResponse, cron: str | None, named: Named, is_new: bool
) -> list[str]:
    """Gives what has changed. Unless the folder `is_new`, a missing schedule has been deleted."""
    if not inbox.schedules:
        if cron or is_new:
            new = DeploymentScheduleCreate(schedule=_cron_schedule(cron or DEFAULT_CRON))
            await client.create_deployment_schedules(inbox.id, [new])
        return []
    changes = []
    for entry in inbox.schedules:
        own = entry.parameters or {}
        if (rest := named.removed_from(own)) != own:
            await client.update_deployment_schedule(inbox.id, entry.id, parameters=rest)
            if overlaid({}, rest) != overlaid({}, own):
                changes.append(f"removes from the schedule {_when(entry)} what the flags name")
    if cron and cron not in (getattr(entry.schedule, "cron", None) for entry in inbox.schedules):
        first = min(inbox.schedules, key=lambda entry: str(entry.created))
        schedule = CronSchedule(cron=cron, timezone=getattr(first.schedule, "timezone", None))
        await client.update_deployment_schedule(inbox.id, first.id, schedule=schedule)
        changes.append(f"changes the schedule from {_when(first)} to '{cron}'")
    return changes


def describe_schedules(inbox: DeploymentResponse, page: str) -> list[str]:
    if not inbox.schedules:
        return [f"No schedule is set. Give --inbox and --workspace, or add one at {page}"]
    lines = []
    for entry in inbox.schedules:
        values = overlaid(inbox.parameters, entry.parameters or {})
        sources = ", ".join(values.get("pdfs", ["the workspace's inputs"]))
        if entry.active and not inbox.paused:
            goal = f"go to {values.get('workspace')}, on the schedule {_when(entry)}."
            lines.append(printable(f"New files in {sources} {goal}"))
        else:
            off = f"The schedule {_when(entry)} for {printable(sources)} stays switched off."
            lines.append(f"{off} Switch it on at {page}")
    return lines


def _when(entry: DeploymentSchedule) -> str:
    match entry.schedule:
        case CronSchedule(cron=cron, timezone=zone):
            return f"'{cron}' ({zone or 'UTC'})"
        case IntervalSchedule(interval=interval):
            return f"'every {interval}'"
    return f"'{' '.join(getattr(entry.schedule, 'rrule', 'never').split())}'"


def _cron_schedule(cron: str) -> CronSchedule:
    """In this machine's time zone, as cron itself has it."""
    try:
        return CronSchedule(cron=cron, timezone=get_localzone_name() or "UTC")
    except (LookupError, ValueError):  # a zone without a name that Prefect knows
        return CronSchedule(cron=cron, timezone="UTC")
