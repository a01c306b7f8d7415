"""A flow run's last step, which tells Prefect how it went: state, tags, artifacts and an alert."""

import asyncio
import sys
import traceback
from contextlib import suppress
from functools import partial

from prefect import State, get_run_logger
from prefect.states import Cancelled, Failed

from pagemill.common.messages import printable, printable_lines
from pagemill.errors import PagemillError, UnexpectedError, original
from pagemill.orchestration import alerts, origin
from pagemill.orchestration.artifacts import UNREACHABLE, problems_are_shown, publish_summary
from pagemill.orchestration.cancelling import RunCancelled
from pagemill.orchestration.form import worded
from pagemill.orchestration.labels import OUTCOME_TAGS
from pagemill.orchestration.naming import with_reason
from pagemill.orchestration.origin import Origin
from pagemill.orchestration.outcome import Outcome, final_state, is_input, is_troubled
from pagemill.orchestration.quotes import stand_in
from pagemill.pipeline import caller
from pagemill.pipeline.planning import Plan
from pagemill.pipeline.run import Run
from pagemill.workspace.ledger import Entry
from pagemill.workspace.summary import Summary


async def finished(run: Run, plan: Plan, summary: Summary, command: list[str]) -> State[Summary]:
    started_by = origin.current.get()
    named = plan.named or {entry.source.location for entry in plan.entries}
    inputs = [e for e in run.ledger.in_order() if e.source.location in named and is_input(e)]
    reported = set()
    if started_by.is_deployed:
        reported = await asyncio.to_thread(alerts.read_reported, run.store)
    new = [e for e in inputs if is_troubled(e) and alerts.problem_key(e) not in reported]
    recent, judged, idle = inputs, inputs, False
    if started_by is Origin.SCHEDULE:
        recent = new + [e for e in inputs if e.run >= run.number and not is_troubled(e)]
        # A folder that is missing stays a fault of every tick, since nothing can arrive in it.
        retried, seen = await origin.is_retried(), {e.source.location for e in recent}
        others = (e for e in inputs if e.source.location not in seen)
        judged = recent + [e for e in others if retried or _is_missing(e)]
        has_news = judged or summary.documents["pending"] or any(summary.changes.values())
        idle = not has_news and await problems_are_shown(summary)
    outcome_of = partial(Outcome.of, found_nothing=not inputs and not plan.redo, idle=idle)
    outcome = outcome_of(judged, inputs)
    if started_by.is_deployed:
        alerts.alert_of_inputs(run.store.url, outcome_of(recent, inputs), new)
        await asyncio.to_thread(_remember, run, reported, new)
    if not idle:
        await publish_summary(run, summary, outcome, command)
    await _label(outcome.tags, outcome.headline())
    return final_state(summary, outcome, started_by)


async def stopped(workspace: str, error: Exception) -> State[Summary]:
    """The state has the reason alone: Prefect would put a preamble and a traceback before it."""
    if isinstance(error, RunCancelled):
        get_run_logger().info("%s", error)
        return Cancelled(message=str(error))
    started_by, error = origin.current.get(), stand_in(error)
    _hand_over(error)
    reason = " ".join(map(printable, worded(str(error) or repr(error)).split("\n")))
    if started_by.is_deployed:
        with suppress(*UNREACHABLE):
            if started_by is not Origin.SCHEDULE or not await alerts.stopped_last_time(reason):
                alerts.alert(workspace, f"The run stopped. {reason}")
    await _label([], reason.partition(". ")[0])
    if started_by is Origin.DEPLOYMENT_CALL or not isinstance(error, PagemillError):
        raise error from None  # Prefect stores it, for the program that waits for the run to raise
    return Failed(message=reason, data=error)


def _hand_over(error: Exception) -> None:
    """The whole error goes past Prefect: to the caller, or else to the worker's own output."""
    if not isinstance(error, PagemillError | UnexpectedError):
        return
    whole, error.original = original(error), None  # Prefect may store the error as a result
    flow_run, _ = origin.this_run()
    if origin.current.get() is Origin.COMMAND and not flow_run.parent_task_run_id:
        caller.get().error = whole
        return
    caller.get().error = error  # a calling flow would pass it on to Prefect
    with suppress(OSError):  # the worker may have died
        if isinstance(error, UnexpectedError):
            sys.stderr.writelines(traceback.format_exception(whole))
        elif str(whole) != str(error):
            sys.stderr.write(f"{printable_lines(str(whole))}\n")


def _is_missing(entry: Entry) -> bool:
    return is_troubled(entry) and not entry.source.was_found


def _remember(run: Run, reported: set[str], new: list[Entry]) -> None:
    """A problem that has gone is forgotten, so that it is news if it comes back."""
    entries = run.ledger.entries.values()
    present = {alerts.problem_key(e) for e in entries if e.needs_attention or _is_missing(e)}
    keys = (reported & present) | set(map(alerts.problem_key, new))
    if keys != reported:
        alerts.write_reported(run.store, keys)


async def _label(tags: list[str], reason: str) -> None:
    """The tags replace those of an earlier attempt."""
    flow_run, client = origin.this_run()
    tags = [*tags, *(tag for tag in flow_run.tags if tag not in OUTCOME_TAGS)]
    in_ui = origin.current.get() in (Origin.UI, Origin.SCHEDULE)
    name = with_reason(flow_run.name, reason) if in_ui else flow_run.name
    if set(tags) != set(flow_run.tags) or name != flow_run.name:
        with suppress(*UNREACHABLE):
            await client.update_flow_run(flow_run.id, name=name, tags=tags)
