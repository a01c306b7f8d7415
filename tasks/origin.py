"""Who started a flow run, which decides how it reads its parameters and reports its end."""

from contextvars import ContextVar
from enum import Enum, auto

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import FlowRun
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
