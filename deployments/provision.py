"""Creates what Pagemill needs on a Prefect server. Each function may run any number of times.

prefect.yaml describes the same deployments for `prefect deploy`; a test keeps the two alike.
"""

from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitStrategy, ConcurrencyOptions
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker
from tzlocal import get_localzone_name

from pagemill import __version__
from pagemill.deployments.automations import RESUMABLE, WATCHED, ensure_automations
from pagemill.deployments.schedule import Inbox
from pagemill.deployments.server_state import DEFAULT_POOL
from pagemill.errors import SetupError
from pagemill.settings import Settings
from pagemill.tasks.slots import ensure_limit

# Batches have a queue of their own, so that conversions that wait for them cannot starve them.
RUNS, BATCHES = "default", "batches"


@dataclass(frozen=True)
class Deployment:
    flow: str
    name: str
    description: str
    queue: str = RUNS
    tags: tuple[str, ...] = (WATCHED, RESUMABLE)
    one_at_a_time: bool = False

    @property
    def full_name(self) -> str:
        return f"{self.flow}/{self.name}"


ON_DEMAND = Deployment("convert", "on-demand", "Convert PDFs into a workspace.")
INBOX = Deployment(
    "convert", "inbox", "Convert what is new in a folder, on a schedule.", one_at_a_time=True
)
RETRY = Deployment("retry", "failed-pages", "Redo the pages of a workspace that failed.")


def batch_deployment(pool: str) -> Deployment:
    description = "One batch of a conversion. The conversion starts it, and replaces a lost one."
    return Deployment("batch", pool, description, BATCHES, tags=(WATCHED,))


def pool_of(settings: Settings) -> str:
    return settings.work_pool or DEFAULT_POOL


def _cron_schedule(cron: str) -> CronSchedule:
    """In this machine's time zone, as cron itself has it."""
    try:
        return CronSchedule(cron=cron, timezone=get_localzone_name() or "UTC")
    except (LookupError, ValueError):  # a zone without a name that Prefect knows
        return CronSchedule(cron=cron, timezone="UTC")


async def provision_pool(client: PrefectClient, settings: Settings) -> None:
    """What a worker needs: the pool and its queues, the limit, automations and `batch`."""
    pool = pool_of(settings)
    template = ProcessWorker.get_default_base_job_template()
    with suppress(ObjectAlreadyExists):
        await client.create_work_pool(
            WorkPoolCreate(name=pool, type=ProcessWorker.type, base_job_template=template)
        )
    if (kind := (await client.read_work_pool(pool)).type) != ProcessWorker.type:
        raise SetupError(
            f"The work pool {pool!r} is of type {kind}, and Pagemill's workers run processes. "
            "Give another name with --work-pool."
        )
    with suppress(ObjectAlreadyExists):
        await client.create_work_queue(BATCHES, work_pool_name=pool)
    await ensure_limit(settings)
    await ensure_automations(client)
    await _deploy(client, batch_deployment(pool), pool, {}, [])


async def provision_conversions(
    client: PrefectClient, settings: Settings, workspace: str | None, inbox: Inbox | None
) -> None:
    """The deployments that people run. Without `inbox`, an earlier schedule stays as it is."""
    pool = pool_of(settings)
    # With the limit among them, each run would undo an operator's live change to it.
    chosen = {name: value for name, value in settings.saved().items() if name != "gpu_limit"}
    target = {"workspace": workspace} if workspace else {}
    parameters: dict[str, Any] = {**target, "settings": chosen}
    await _deploy(client, ON_DEMAND, pool, parameters, [])
    await _deploy(
        client, RETRY, pool, {**target, "settings": settings.workspace_access() or None}, []
    )
    if inbox:
        parameters |= {"workspace": inbox.workspace, "pdfs": [inbox.path]}
        schedule = DeploymentScheduleCreate(schedule=_cron_schedule(inbox.cron))
        await _deploy(client, INBOX, pool, parameters, [schedule])
    elif earlier := await read_deployment(client, INBOX):
        await _deploy(client, INBOX, earlier.work_pool_name or pool, earlier.parameters, [])
    else:
        await _deploy(client, INBOX, pool, parameters, [])


async def describe_inbox(client: PrefectClient) -> list[str]:
    inbox = await read_deployment(client, INBOX)
    if not inbox or inbox.paused:
        return []
    sources, workspace = inbox.parameters.get("pdfs", []), inbox.parameters.get("workspace")
    return [
        f"New files in {', '.join(sources)} go to {workspace}, on the schedule "
        f"'{entry.schedule.cron}' ({entry.schedule.timezone})."
        for entry in inbox.schedules
        if entry.active and isinstance(entry.schedule, CronSchedule)
    ]


async def read_deployment(client: PrefectClient, which: Deployment) -> DeploymentResponse | None:
    try:
        return await client.read_deployment_by_name(which.full_name)
    except ObjectNotFound:
        return None


async def _deploy(
    client: PrefectClient,
    deployment: Deployment,
    pool: str,
    parameters: dict[str, Any],
    schedules: list[DeploymentScheduleCreate],
) -> None:
    """With no `schedules`, those that it has are kept, such as one added in the UI."""
    module = f"pagemill.flows.{deployment.flow}"
    flow = getattr(import_module(module), deployment.flow)
    earlier = None if schedules else await read_deployment(client, deployment)
    if earlier:
        fields = set(DeploymentScheduleCreate.model_fields)
        schedules = [
            DeploymentScheduleCreate(**kept.model_dump(include=fields, exclude_none=True))
            for kept in earlier.schedules
        ]
    # A tick that finds the last one still at work is dropped: the next finds the same files.
    skip = ConcurrencyOptions(collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    await client.create_deployment(
        flow_id=await client.create_flow(flow),
        name=deployment.name,
        description=deployment.description,
        version=__version__,
        entrypoint=f"{module}.{deployment.flow}",
        pull_steps=[],
        work_pool_name=pool,
        work_queue_name=deployment.queue,
        tags=list(deployment.tags),
        parameters=parameters,
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        enforce_parameter_schema=True,
        schedules=schedules,
        paused=bool(earlier and earlier.paused),
        concurrency_limit=1 if deployment.one_at_a_time else None,
        concurrency_options=skip if deployment.one_at_a_time else None,
    )
