"""Creates what Pagemill needs on a Prefect server. Each function may run any number of times.

prefect.yaml describes the same deployments for `prefect deploy`; a test keeps the two alike.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from pagemill import __version__
from pagemill.deployments.automations import ensure_automations
from pagemill.deployments.flags import PLACEHOLDERS, EarlierFlags, Flags
from pagemill.deployments.inbox import is_set_up, migrate, update_schedule
from pagemill.errors import SetupError, UsageError
from pagemill.orchestration.form import settings_of
from pagemill.orchestration.naming import RESUMABLE, WATCHED
from pagemill.orchestration.server.state import DEFAULT_POOL
from pagemill.orchestration.slots.lifecycle import ensure_limit
from pagemill.orchestration.slots.limit import Limit
from pagemill.settings import Settings

# Batches have a queue of their own, so that conversions that wait for them cannot starve them.
RUNS, BATCHES = "default", "batches"


@dataclass(frozen=True)
class Deployment:
    flow: str
    name: str
    description: str
    queue: str = RUNS
    tags: tuple[str, ...] = (WATCHED, RESUMABLE)

    @property
    def full_name(self) -> str:
        return f"{self.flow}/{self.name}"


ON_DEMAND = Deployment("convert", "on-demand", "Convert PDFs into a workspace.")
INBOX = Deployment("convert", "inbox", "Convert what is new in a folder, on a schedule.")
RETRY = Deployment("retry", "failed-pages", "Redo the pages of a workspace that failed.")


def batch_deployment(pool: str) -> Deployment:
    description = "One batch of a conversion. The conversion starts it, and replaces a lost one."
    return Deployment("batch", pool, description, BATCHES, tags=(WATCHED,))


async def provision_pool(client: PrefectClient, settings: Settings) -> str:
    """What a worker needs: queues, the limit, automations and `batch`. Gives the pool's name."""
    pool = settings.work_pool or DEFAULT_POOL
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
    await _deploy(client, batch_deployment(pool), pool, {}, move=True)
    return pool


async def provision_conversions(
    client: PrefectClient,
    settings: Settings,
    workspace: str | None,
    inbox: str | None,
    cron: str | None,
    say: Callable[[str], None],
) -> str:
    """The pool, whose name it gives, and the deployments that people run.

    Only what the arguments name differently from earlier starts is changed, and without `inbox`
    no schedule is.
    """
    found = {each: await read_deployment(client, each) for each in (ON_DEMAND, RETRY, INBOX)}
    target = {"workspace": workspace} if workspace else {}
    named = {
        ON_DEMAND: Flags(target, settings),
        RETRY: Flags(target, settings, among=("workspace_profile", "workspace_endpoint_url")),
        INBOX: Flags(target | ({"pdfs": [inbox]} if inbox else {}), settings),
    }
    if not inbox and (earlier := found[INBOX]) and is_set_up(earlier):
        if target or named[INBOX].setting_names:
            say(f"{INBOX.full_name} is left as it is. The flags apply to it only with --inbox.")
        named[INBOX] = Flags()
    flags = {each: named[each].values for each in found}
    if settings.gpu_limit:
        flags[ON_DEMAND]["gpu_limit"] = settings.gpu_limit, settings.gpu_tag
    if cron:
        flags[INBOX]["cron"] = cron
    last = {
        each: await EarlierFlags.read(client, each.name, earlier.id if earlier else None)
        for each, earlier in found.items()
    }
    changed = {each: last[each].changed(flags[each]) for each in found}
    named = {each: named[each].only(changed[each]) for each in found}
    wanted = {each: _parameters(each, found[each], named[each]) for each in found}
    standing = settings_of(wanted[ON_DEMAND].get("settings"))
    live = await Limit(client, standing.gpu_tag).read()
    sets_limit = "gpu_limit" in changed[ON_DEMAND] or not live
    limit = {"gpu_limit": settings.gpu_limit if sets_limit else None}
    pool = await provision_pool(client, standing.model_copy(update=limit))
    if (earlier := found[INBOX]) and not last[INBOX].is_known:
        await migrate(client, earlier)
    for each, earlier in found.items():
        await _deploy(client, each, pool, wanted[each], move="work_pool" in changed[each])
        current = await client.read_deployment_by_name(each.full_name)
        changes = named[each].describe(earlier.parameters, wanted[each]) if earlier else []
        if each is INBOX and inbox:
            new_cron = cron if "cron" in changed[each] else None
            changes += await update_schedule(client, current, new_cron, named[each])
        await last[each].record(client, current.id, flags[each])
        for change in changes:
            say(f"{each.full_name} {change}.")
    return pool


async def read_deployment(client: PrefectClient, which: Deployment) -> DeploymentResponse | None:
    try:
        return await client.read_deployment_by_name(which.full_name)
    except ObjectNotFound:
        return None


def _parameters(
    which: Deployment, earlier: DeploymentResponse | None, named: Flags
) -> dict[str, Any]:
    placeholders = PLACEHOLDERS if which is INBOX else {"workspace": PLACEHOLDERS["workspace"]}
    values = placeholders | named.applied_to(earlier.parameters if earlier else {})
    try:
        settings_of(values.get("settings"))
    except UsageError as error:
        raise UsageError(
            f"{which.full_name} keeps the settings that these flags do not name, and they do not "
            f"fit. {error} Edit that deployment in the UI, or delete it there to start afresh."
        ) from None
    return values


async def _deploy(
    client: PrefectClient,
    deployment: Deployment,
    pool: str,
    parameters: dict[str, Any],
    *,
    move: bool,
) -> None:
    """One that exists keeps all else that can be set in the UI, and its pool unless it moves."""
    module = f"pagemill.flows.{deployment.flow}"
    flow = getattr(import_module(module), deployment.flow)
    fields: dict[str, Any] = {
        "version": __version__,
        "entrypoint": f"{module}.{deployment.flow}",
        "parameters": parameters,
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
    }
    place: dict[str, Any] = {"work_pool_name": pool, "work_queue_name": deployment.queue}
    if earlier := await read_deployment(client, deployment):
        fields |= place if move or not earlier.work_pool_name else {}
        await client.update_deployment(earlier.id, DeploymentUpdate(**fields))
        return
    await client.create_deployment(
        flow_id=await client.create_flow(flow),
        name=deployment.name,
        description=deployment.description,
        pull_steps=[],
        tags=list(deployment.tags),
        enforce_parameter_schema=True,
        **(fields | place),
    )
