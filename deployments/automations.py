"""The automations that bring a killed deployment run back, and that pass on an alert."""

from datetime import timedelta

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState, SendNotification
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification
from prefect.exceptions import ObjectNotFound

from pagemill.deployments.flags import EarlierFlags
from pagemill.errors import UsageError
from pagemill.orchestration.naming import MAX_RESUMES, PROBLEM_EVENT, RESUMABLE, WATCHED

SILENCE = timedelta(seconds=100)  # three missed heartbeats
_SILENT = "No heartbeat"


def automations(silence: timedelta = SILENCE) -> list[AutomationCore]:
    notice = AutomationCore(
        name="Pagemill: mark a silent run as crashed",
        description="A run whose machine has died cannot say so. Its heartbeats stop.",
        trigger=EventTrigger(
            posture=Posture.Proactive,
            match=_runs(),
            match_related=_tagged(WATCHED),
            after={"prefect.flow-run.heartbeat", "prefect.flow-run.Submitting"},
            expect={"prefect.flow-run.*"},
            for_each={"prefect.resource.id"},
            within=silence,
        ),
        actions=[
            ChangeFlowRunState(
                state=StateType.CRASHED, message=f"{_SILENT} for {silence.total_seconds():.0f} s."
            )
        ],
    )
    # Prefect can notice one silence twice, so each notice is answered, however late it comes.
    silent = EventTrigger(
        posture=Posture.Reactive,
        match=_runs(below_cap=True, message=f"{_SILENT}*"),
        match_related=_tagged(RESUMABLE),
        expect={"prefect.flow-run.Crashed"},
    )
    # Each start arms this once. So a run that cannot even start, which leaves its run count as it
    # is, does not loop.
    reported = EventTrigger(
        posture=Posture.Reactive,
        match=_runs(below_cap=True, message=f"!{_SILENT}*"),
        match_related=_tagged(RESUMABLE),
        after={"prefect.flow-run.Running"},
        expect={"prefect.flow-run.Crashed"},
        for_each={"prefect.resource.id"},
        within=timedelta(days=30),
    )
    return [notice, _resuming("silent", silent), _resuming("crashed", reported)]


async def ensure_automations(client: PrefectClient) -> None:
    for wanted in automations():
        await _ensure(client, wanted)


async def ensure_alerts(client: PrefectClient, block: str) -> None:
    """`block` is a notification block's type and name, as in slack-webhook/ops."""
    kind, _, name = block.partition("/")
    try:
        found = await client.read_block_document_by_name(name, kind, include_secrets=False)
    except ObjectNotFound:
        found = None
    if not found or not found.block_schema or "notify" not in found.block_schema.capabilities:
        raise UsageError(
            f"Prefect has no notification block {block!r}. Create one on the Blocks page of "
            "`pagemill ui`, and give its type and name, such as slack-webhook/ops."
        )
    notification = SendNotification(
        block_document_id=found.id,
        subject="Pagemill: a problem in {{ event.payload.workspace }}",
        body="{{ event.payload.message }}\n\n{{ event.payload.url }}",
    )
    wanted = AutomationCore(
        name="Pagemill: tell of a new problem",
        description="Once for each input that fails, and for each reason that stops a schedule.",
        trigger=EventTrigger(posture=Posture.Reactive, expect={PROBLEM_EVENT}),
        actions=[notification],
    )
    last = await EarlierFlags.read(client, "alerts", found.id)
    if not last.is_known or not await client.read_automations_by_name(wanted.name):
        await _ensure(client, wanted)
        await last.record(client, found.id, {})


async def _ensure(client: PrefectClient, wanted: AutomationCore) -> None:
    """Brings it up to date, but leaves it off if an operator has switched it off."""
    found = await client.read_automations_by_name(wanted.name)
    if not found:
        await client.create_automation(wanted)
        found = await client.read_automations_by_name(wanted.name)
    # Names are not unique, and workers that start together each create one.
    kept, *duplicates = sorted(found, key=lambda automation: automation.id)
    for duplicate in duplicates:
        await client.delete_automation(duplicate.id)
    # An update forgets which runs are being watched, so make none without need.
    if _rule(kept) != _rule(wanted):
        wanted.enabled = kept.enabled
        await client.update_automation(kept.id, wanted)


def _rule(automation: AutomationCore) -> object:
    return automation.trigger.model_dump(), [action.model_dump() for action in automation.actions]


def _tagged(tag: str) -> ResourceSpecification:
    return ResourceSpecification(
        {"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{tag}"}
    )


def _runs(*, below_cap: bool = False, message: str | None = None) -> ResourceSpecification:
    labels: dict[str, str | list[str]] = {"prefect.resource.id": "prefect.flow-run.*"}
    if below_cap:
        labels["prefect.run-count"] = [str(count) for count in range(MAX_RESUMES + 1)]
    if message:
        labels["prefect.state-message"] = message
    return ResourceSpecification(labels)


def _resuming(kind: str, trigger: EventTrigger) -> AutomationCore:
    message = "It crashed, and goes on from its checkpoints when a worker is free."
    return AutomationCore(
        name=f"Pagemill: resume a {kind} run",
        description=f"Schedules it again, up to {MAX_RESUMES} times.",
        trigger=trigger,
        actions=[ChangeFlowRunState(state=StateType.SCHEDULED, name="Resuming", message=message)],
    )
