"""The inbox deployment's schedules: what `serve` does to them, and says of them."""

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from tzlocal import get_localzone_name

from pagemill.common.messages import printable
from pagemill.deployments.flags import PLACEHOLDERS, Flags
from pagemill.orchestration.form import overlaid

DEFAULT_CRON = "*/5 * * * *"
OWN_SLUG = "pagemill-serve"  # of the one schedule that `serve` changes


def is_set_up(inbox: DeploymentResponse) -> bool:
    return bool(inbox.schedules) or inbox.parameters.get("pdfs") not in (None, PLACEHOLDERS["pdfs"])


async def migrate(client: PrefectClient, inbox: DeploymentResponse) -> None:
    """An inbox of an older release has no slug on its schedule, and runs one tick at a time."""
    plain = [entry for entry in inbox.schedules if not entry.slug and _has_its_paths(entry)]
    if plain and not _own_schedule(inbox):
        oldest = min(plain, key=lambda entry: str(entry.created))
        await client.update_deployment_schedule(inbox.id, oldest.id, slug=OWN_SLUG)
    limit, options = inbox.global_concurrency_limit, inbox.concurrency_options
    if limit and limit.limit == 1 and options and options.collision_strategy == "CANCEL_NEW":
        unlimited = DeploymentUpdate(concurrency_limit=None, concurrency_options=None)
        await client.update_deployment(inbox.id, unlimited)


async def update_schedule(
    client: PrefectClient, inbox: DeploymentResponse, cron: str | None, named: Flags
) -> list[str]:
    """Applies the flags that have changed to `serve`'s own schedule, and gives what that did."""
    if not (own := _own_schedule(inbox)):
        is_unwatched = "pdfs" in named.parameters and not any(map(_has_its_paths, inbox.schedules))
        if cron or is_unwatched:
            schedule = _cron_schedule(cron or DEFAULT_CRON)
            new = DeploymentScheduleCreate(schedule=schedule, slug=OWN_SLUG)
            await client.create_deployment_schedules(inbox.id, [new])
        return []
    changes, overrides = [], own.parameters or {}
    if (rest := named.removed_from(overrides)) != overrides:
        await client.update_deployment_schedule(inbox.id, own.id, parameters=rest)
        if overlaid({}, rest) != overlaid({}, overrides):
            changes.append(f"removes from the schedule {_when(own)} what the flags name")
    if cron and cron != getattr(own.schedule, "cron", None):
        schedule = CronSchedule(cron=cron, timezone=getattr(own.schedule, "timezone", None))
        await client.update_deployment_schedule(inbox.id, own.id, schedule=schedule)
        changes.append(f"changes the schedule from {_when(own)} to '{cron}'")
    return changes


def _own_schedule(inbox: DeploymentResponse) -> DeploymentSchedule | None:
    return next((entry for entry in inbox.schedules if entry.slug == OWN_SLUG), None)


def _has_its_paths(entry: DeploymentSchedule) -> bool:
    """Whether the schedule takes its folder and its workspace from the deployment."""
    return not overlaid({}, entry.parameters or {}).keys() & {"workspace", "pdfs"}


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
