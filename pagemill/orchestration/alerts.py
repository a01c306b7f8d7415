"""One event for each new problem of a deployment's runs, for an automation to pass on.

Which inputs have been reported is kept in the workspace, since Prefect's history is pruned. A run
that stops may never reach its workspace, so it is compared with the run before it.
"""

import hashlib
import re
from collections.abc import Collection, Sequence

from prefect import State
from prefect.client.schemas.sorting import FlowRunSort
from prefect.events import emit_event
from prefect.utilities.urls import url_for

from pagemill.orchestration.labels import MAX_RESUMES, PROBLEM_EVENT
from pagemill.orchestration.origin import first_tick, this_run
from pagemill.orchestration.outcome import Outcome, describe_problem
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

_REPORTED = "state/alerted.txt"
_MOST_LISTED = 10


def problem_key(entry: Entry) -> str:
    """Not the reason, which may differ at each attempt. Another version of the file is news."""
    facts = entry.source.location, entry.source.stamp, entry.status
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def read_reported(store: Store) -> set[str]:
    return set((store.read(_REPORTED) or b"").decode().split())


def write_reported(store: Store, keys: Collection[str]) -> None:
    store.write(_REPORTED, "\n".join(sorted(keys)).encode())


def alert_of_inputs(workspace: str, outcome: Outcome, new: Sequence[Entry]) -> None:
    lines = [describe_problem(entry) for entry in new[:_MOST_LISTED]]
    if len(new) > _MOST_LISTED:
        lines.append(f"And {len(new) - _MOST_LISTED:,} more.")
    if outcome.mostly_suspect:
        lines.append(outcome.describe_suspect())
    if lines:
        alert(workspace, "\n".join(lines))


def alert(workspace: str, message: str) -> None:
    flow_run, _ = this_run()
    emit_event(
        PROBLEM_EVENT,
        {
            "prefect.resource.id": f"prefect.flow-run.{flow_run.id}",
            "prefect.resource.name": flow_run.name,
        },
        payload={"workspace": workspace, "message": message, "url": url_for(flow_run)},
    )


async def alert_of_crashes(workspace: str) -> None:
    """As a run starts for the last time, since it can say nothing if it crashes again."""
    flow_run, client = this_run()
    if flow_run.run_count != MAX_RESUMES + 1:
        return
    crashes = sum(state.is_crashed() for state in await client.read_flow_run_states(flow_run.id))
    last = await _last_ending("COMPLETED", "FAILED", "CRASHED") if flow_run.auto_scheduled else None
    if crashes >= MAX_RESUMES and not (last and last.is_crashed()):
        alert(workspace, "The run keeps crashing. If it crashes again, it will not be resumed.")


async def stopped_last_time(reason: str) -> bool:
    """Whether this schedule's last run stopped for the same reason, but for its figures."""
    last = await _last_ending("COMPLETED", "FAILED")
    if not last or not last.is_failed():
        return False
    return _without_figures(reason) in _without_figures(last.message or "")


async def _last_ending(*types: str) -> State[object] | None:
    """The state of this schedule's newest run that ended in one of these ways."""
    last = await first_tick(types, FlowRunSort.END_TIME_DESC)
    return last.state if last else None


def _without_figures(text: str) -> str:
    return re.sub(r"\d[\d,.]*", "", text)
