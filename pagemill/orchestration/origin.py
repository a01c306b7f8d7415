"""Who started a flow run, which decides how it reads its parameters and reports its end."""

from collections.abc import Sequence
from contextvars import ContextVar
from enum import Enum, auto

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.context import FlowRunContext

from pagemill.pipeline import caller


class Origin(Enum):
    COMMAND = auto()  # the command line, or Pagemill's Python functions
    FLOW_CALL = auto()  # a program that called the flow itself
    DEPLOYMENT_CALL = auto()  # run_deployment, or the REST API
    UI = auto()
    SCHEDULE = auto()

    @property
    def is_deployed(self) -> bool:
        return self not in (Origin.COMMAND, Origin.FLOW_CALL)

    @property
    def awaits_state(self) -> bool:
        """A program gets the flow run's state, and may depend on its name."""
        return self in (Origin.FLOW_CALL, Origin.DEPLOYMENT_CALL)


# The log handler and the tasks of every batch need it, and neither is called with it.
current: ContextVar[Origin] = ContextVar("origin", default=Origin.COMMAND)


def this_run() -> tuple[FlowRun, PrefectClient]:
    context = FlowRunContext.get()
    assert context and context.flow_run and isinstance(context.client, PrefectClient)
    return context.flow_run, context.client


async def find_origin() -> Origin:
    flow_run, client = this_run()
    if not flow_run.deployment_id:
        return Origin.COMMAND if caller.current.get() else Origin.FLOW_CALL
    if flow_run.auto_scheduled:
        return Origin.SCHEDULE
    # The UI gives a run's first state a message, if only an empty one. Prefect's client gives none.
    first = min(await client.read_flow_run_states(flow_run.id), key=lambda state: state.timestamp)
    return Origin.DEPLOYMENT_CALL if first.message is None else Origin.UI


async def is_retried() -> bool:
    """Whether this run has come to its end before. One that is resumed after a crash has not."""
    flow_run, client = this_run()
    states = await client.read_flow_run_states(flow_run.id) if flow_run.run_count > 1 else []
    return any(state.is_completed() or state.is_failed() for state in states)


async def first_tick(state_types: Sequence[str], sort: FlowRunSort) -> FlowRun | None:
    """Among the runs of this run's schedule that are in one of these states."""
    flow_run, client = this_run()
    schedule = flow_run.created_by and flow_run.created_by.id
    wanted = {
        "deployment_id": {"any_": [flow_run.deployment_id]},
        "created_by": {"id_": [schedule]} if schedule else None,
        "state": {"type": {"any_": state_types}},
    }
    found = await client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(wanted), sort=sort, limit=1
    )
    return found[0] if found else None
