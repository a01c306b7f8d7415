"""The automations that bring a killed deployment run back, to go on from its checkpoints."""

from datetime import timedelta

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.events.schemas.events import ResourceSpecification

# Tags of deployments, which their runs inherit.
WATCHED = "pagemill"
RESUMABLE = "resumes-after-crash"

MAX_RESUMES = 3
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
    """Brings them up to date, but leaves off one that an operator has switched off."""
    for wanted in automations():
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
