"""A flow run's last step, which tells Prefect how it went.

It sets the run's state, tags and name. It emits an event for each new problem of a deployment's
runs, for an automation to pass on, and one that tells a downstream flow which documents changed.
"""

import asyncio
import hashlib
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import get_args

from prefect import State, get_run_logger
from prefect.client.schemas.sorting import FlowRunSort
from prefect.events import emit_event
from prefect.states import Cancelled, Completed, Failed
from prefect.utilities.urls import url_for

from pagemill.common.messages import plural, printable, printable_lines, shortened
from pagemill.errors import ExitCode, PagemillError, UnexpectedError, original
from pagemill.orchestration import naming, origin
from pagemill.orchestration.artifacts import UNREACHABLE, problems_are_shown, publish_summary
from pagemill.orchestration.form import worded
from pagemill.orchestration.origin import Origin
from pagemill.orchestration.quotes import sanitized
from pagemill.pipeline import caller
from pagemill.pipeline.planning import Plan
from pagemill.pipeline.run import Run
from pagemill.sources.source import NO_MATCH
from pagemill.workspace import changes
from pagemill.workspace.ledger import Entry
from pagemill.workspace.summary import Summary

_NAME_LETTERS = 50
_BY_EXIT_CODE = {ExitCode.ATTENTION: "NeedsAttention", ExitCode.UNFINISHED: "Unfinished"}

# The inputs that have been alerted of. In the workspace, as Prefect's history is pruned.
_REPORTED = "state/alerted.txt"
_MOST_LISTED = 10

_MOST_CHARACTERS = 100_000  # of names; Prefect refuses an event of more than 1.5 MB


class Outcome:
    """How the inputs went that the run is judged by: for a scheduled run, those new to it."""

    def __init__(
        self, judged: Sequence[Entry], inputs: Sequence[Entry], *, found_nothing: bool, idle: bool
    ) -> None:
        self.found_nothing, self.idle = found_nothing, idle
        self.troubled = [entry for entry in judged if _is_troubled(entry)]
        self.all_failed = bool(self.troubled) and all(entry.status == "failed" for entry in inputs)
        self.known = sum(map(_is_troubled, inputs)) - len(self.troubled)  # troubled, but not judged
        results = [entry.result for entry in judged if entry.result]
        self.pages = sum(result.pages - result.blank for result in results)
        self.suspect_pages = sum(result.suspect for result in results)
        self.mostly_suspect = 2 * self.suspect_pages > self.pages

    @property
    def tags(self) -> list[str]:
        applies = {
            naming.ALL_FAILED: self.all_failed,
            naming.MOSTLY_SUSPECT: self.mostly_suspect,
            naming.NO_INPUTS: self.found_nothing,
            naming.IDLE: self.idle,
        }
        return [tag for tag, holds in applies.items() if holds]

    def headline(self) -> str:
        """The first problem, with its file's name alone."""
        if not self.troubled:
            return ""
        first = self.troubled[0]
        name = shortened(first.name.rstrip("/").rpartition("/")[2], _NAME_LETTERS)
        return printable(f"{name}: {worded(first.reason)}")

    def describe_suspect(self) -> str:
        return f"Most pages are suspect: {self.suspect_pages:,} of {self.pages:,}."

    def remarks(self) -> list[str]:
        """What the workspace's totals do not tell."""
        remarks = []
        if self.troubled:
            remarks.append("Every input failed." if self.all_failed else "Needs attention:")
            remarks.append(_describe_problem(self.troubled[0]))
        if len(self.troubled) > 1:
            remarks.append(f"And {len(self.troubled) - 1:,} more.")
        if self.mostly_suspect:
            remarks.append(self.describe_suspect())
        if self.found_nothing:
            remarks.append("No PDF or image was found among the inputs.")
        elif self.idle:
            remarks.append("Nothing is new.")
        if self.known:
            remarks.append(f"Reported before, and not mended: {plural(self.known, 'input')}.")
        return remarks


class RunCancelled(Exception):
    """Its message is that of the run's state."""


async def finished(run: Run, plan: Plan, summary: Summary, command: list[str]) -> State[Summary]:
    started_by = origin.current.get()
    named = plan.named or {entry.source.location for entry in plan.entries}
    inputs = [e for e in run.ledger.in_order() if e.source.location in named and _is_input(e)]
    reported = set()
    if started_by.is_deployed:
        saved = await asyncio.to_thread(run.store.read, _REPORTED)
        reported = set((saved or b"").decode().split())
    new = [e for e in inputs if _is_troubled(e) and _problem_key(e) not in reported]
    recent, judged, idle = inputs, inputs, False
    if started_by is Origin.SCHEDULE:
        recent = new + [e for e in inputs if e.run >= run.number and not _is_troubled(e)]
        # A folder that is missing stays a fault of every tick, since nothing can arrive in it.
        retried, seen = await origin.is_retried(), {e.source.location for e in recent}
        others = (e for e in inputs if e.source.location not in seen)
        judged = recent + [e for e in others if retried or _is_missing(e)]
        has_news = judged or summary.documents["pending"] or any(summary.changes.values())
        idle = not has_news and await problems_are_shown(summary)
    outcome_of = partial(Outcome, found_nothing=not inputs and not plan.redo, idle=idle)
    outcome = outcome_of(judged, inputs)
    if started_by.is_deployed:
        _alert_of_inputs(run.store.url, outcome_of(recent, inputs), new)
        await asyncio.to_thread(_remember, run, reported, new)
    if not idle:
        await publish_summary(run, summary, " ".join(outcome.remarks()), command)
    await _label(outcome.tags, outcome.headline())
    return _final_state(summary, outcome, started_by)


async def stopped(workspace: str, error: Exception) -> State[Summary]:
    """The state has the reason alone: Prefect would put a preamble and a traceback before it."""
    if isinstance(error, RunCancelled):
        get_run_logger().info("%s", error)
        return Cancelled(message=str(error))
    started_by, error = origin.current.get(), sanitized(error)
    _pass_to_caller(error)
    reason = " ".join(map(printable, worded(str(error) or repr(error)).split("\n")))
    if started_by.is_deployed:
        with suppress(*UNREACHABLE):
            if started_by is not Origin.SCHEDULE or not await _stopped_last_time(reason):
                _alert(workspace, f"The run stopped. {reason}")
    await _label([], reason.partition(". ")[0])
    if started_by is Origin.DEPLOYMENT_CALL or not isinstance(error, PagemillError):
        raise error from None  # Prefect stores it, for the program that waits for the run to raise
    return Failed(message=reason, data=error)


def _is_input(entry: Entry) -> bool:
    """A pattern that matches nothing has a row, but is no more an input than an empty folder."""
    return entry.source.problem != NO_MATCH


def _is_troubled(entry: Entry) -> bool:
    return entry.status in ("failed", "partial")


def _describe_problem(entry: Entry) -> str:
    return printable(f"{entry.name}: {worded(entry.reason).rstrip('.')}.")


def _final_state(summary: Summary, outcome: Outcome, started_by: Origin) -> State[Summary]:
    message = " ".join([f"{summary.describe()}.", *outcome.remarks()])
    name = _BY_EXIT_CODE.get(summary.exit_code, "Completed")
    is_finished = summary.exit_code != ExitCode.UNFINISHED
    # A failed state would raise in a program that has called the flow.
    if outcome.all_failed and is_finished and started_by is not Origin.FLOW_CALL:
        # With the name that an automation on failed inputs waits for.
        return Failed(name="NeedsAttention", message=" ".join(outcome.remarks()))
    if started_by.awaits_state or not is_finished:
        return Completed(name=name, message=message, data=summary)
    if outcome.found_nothing:
        name = "NoInputs"
    elif started_by is Origin.SCHEDULE and not outcome.troubled:
        name = "Completed"
    if name == "Completed" and outcome.mostly_suspect:
        name = "Suspect"
    return Completed(name=name, message=message, data=summary)


def _pass_to_caller(error: Exception) -> None:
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
    return _is_troubled(entry) and not entry.source.was_found


def _remember(run: Run, reported: set[str], new: list[Entry]) -> None:
    """A problem that has gone is forgotten, so that it is reported again if it comes back."""
    entries = run.ledger.entries.values()
    present = {_problem_key(e) for e in entries if e.needs_attention or _is_missing(e)}
    keys = (reported & present) | set(map(_problem_key, new))
    if keys != reported:
        run.store.write(_REPORTED, "\n".join(sorted(keys)).encode())


async def _label(tags: list[str], reason: str) -> None:
    """The tags replace those of an earlier attempt."""
    flow_run, client = origin.this_run()
    tags = [*tags, *(tag for tag in flow_run.tags if tag not in naming.OUTCOME_TAGS)]
    in_ui = origin.current.get() in (Origin.UI, Origin.SCHEDULE)
    name = naming.with_reason(flow_run.name, reason) if in_ui else flow_run.name
    if set(tags) != set(flow_run.tags) or name != flow_run.name:
        with suppress(*UNREACHABLE):
            await client.update_flow_run(flow_run.id, name=name, tags=tags)


def _problem_key(entry: Entry) -> str:
    """Not the reason, which may differ at each attempt. A changed file is a new problem."""
    facts = entry.source.location, entry.source.stamp, entry.status
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def _alert_of_inputs(workspace: str, outcome: Outcome, new: Sequence[Entry]) -> None:
    lines = [_describe_problem(entry) for entry in new[:_MOST_LISTED]]
    if len(new) > _MOST_LISTED:
        lines.append(f"And {len(new) - _MOST_LISTED:,} more.")
    if outcome.mostly_suspect:
        lines.append(outcome.describe_suspect())
    if lines:
        _alert(workspace, "\n".join(lines))


def _alert(workspace: str, message: str) -> None:
    flow_run, _ = origin.this_run()
    emit_event(
        naming.PROBLEM_EVENT,
        {
            "prefect.resource.id": f"prefect.flow-run.{flow_run.id}",
            "prefect.resource.name": flow_run.name,
        },
        payload={"workspace": workspace, "message": message, "url": url_for(flow_run)},
    )


async def alert_of_crashes(workspace: str) -> None:
    """As a run starts for the last time, since it can say nothing if it crashes again."""
    flow_run, client = origin.this_run()
    if flow_run.run_count != naming.MAX_RESUMES + 1:
        return
    crashes = sum(state.is_crashed() for state in await client.read_flow_run_states(flow_run.id))
    last = await _last_ending("COMPLETED", "FAILED", "CRASHED") if flow_run.auto_scheduled else None
    if crashes >= naming.MAX_RESUMES and not (last and last.is_crashed()):
        _alert(workspace, "The run keeps crashing. If it crashes again, it will not be resumed.")


async def _stopped_last_time(reason: str) -> bool:
    """Whether this schedule's last run stopped for the same reason, numbers apart.

    A run that stops may never reach its workspace, so it is compared with the run before it.
    """
    last = await _last_ending("COMPLETED", "FAILED")
    if not last or not last.is_failed():
        return False
    return _without_numbers(reason) in _without_numbers(last.message or "")


async def _last_ending(*types: str) -> State[object] | None:
    """The state of this schedule's newest run that ended in one of these ways."""
    last = await origin.first_tick(types, FlowRunSort.END_TIME_DESC)
    return last.state if last else None


def _without_numbers(text: str) -> str:
    return re.sub(r"\d[\d,.]*", "", text)


async def announce_changes(run: Run) -> None:
    """One event for all changes since the last, so that a prune's or a killed run's are in it."""
    status = await asyncio.to_thread(changes.read_status, run.store)
    if status.changed <= status.announced:
        return
    changed = await asyncio.to_thread(changes.read_since, run.store, status.announced)
    workspace = run.store.url
    emit_event(
        naming.CHANGE_EVENT,
        {"prefect.resource.id": f"pagemill.workspace.{workspace}"},
        payload={"workspace": workspace, "run": run.number, "since": status.announced}
        | _describe_changes(changed),
    )
    await asyncio.to_thread(changes.mark_announced, run.store, run.number)


def _describe_changes(changed: Sequence[changes.Change]) -> dict[str, object]:
    """The names by kind of change, as far as they fit, and how many there are in all."""
    kinds = get_args(changes.ChangeKind)
    names: dict[str, list[str]] = {kind: [] for kind in kinds}
    room = _MOST_CHARACTERS
    for change in changed:
        if (room := room - len(change.source)) < 0:
            break
        names[change.change].append(change.source)
    counts = {kind: sum(change.change == kind for change in changed) for kind in kinds}
    return {**names, "counts": counts, "complete": room >= 0}
