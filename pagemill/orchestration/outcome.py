"""How a finished run went, as its state and its tags tell it."""

from collections.abc import Sequence
from dataclasses import dataclass

from prefect import State
from prefect.states import Completed, Failed

from pagemill.common.messages import plural, printable, shortened
from pagemill.errors import ExitCode
from pagemill.orchestration import labels
from pagemill.orchestration.form import worded
from pagemill.orchestration.origin import Origin
from pagemill.sources.source import NO_MATCH
from pagemill.workspace.ledger import Entry
from pagemill.workspace.summary import Summary

_NAME_LETTERS = 50
_BY_EXIT_CODE = {ExitCode.ATTENTION: "NeedsAttention", ExitCode.UNFINISHED: "Unfinished"}


@dataclass(frozen=True)
class Outcome:
    """Of the inputs that the run is judged by: for a scheduled run, only those new to it."""

    troubled: Sequence[Entry]  # failed or partial
    all_failed: bool  # and so did the inputs that it is not judged by
    known: int  # troubled inputs that it is not judged by
    pages: int  # that are not blank
    suspect_pages: int
    found_nothing: bool
    idle: bool

    @classmethod
    def of(
        cls, judged: Sequence[Entry], inputs: Sequence[Entry], *, found_nothing: bool, idle: bool
    ) -> "Outcome":
        results = [entry.result for entry in judged if entry.result]
        troubled = [entry for entry in judged if is_troubled(entry)]
        return cls(
            troubled=troubled,
            all_failed=bool(troubled) and all(entry.status == "failed" for entry in inputs),
            known=sum(map(is_troubled, inputs)) - len(troubled),
            pages=sum(result.pages - result.blank for result in results),
            suspect_pages=sum(result.suspect for result in results),
            found_nothing=found_nothing,
            idle=idle,
        )

    @property
    def mostly_suspect(self) -> bool:
        return 2 * self.suspect_pages > self.pages

    @property
    def tags(self) -> list[str]:
        applies = {
            labels.ALL_FAILED: self.all_failed,
            labels.MOSTLY_SUSPECT: self.mostly_suspect,
            labels.NO_INPUTS: self.found_nothing,
            labels.IDLE: self.idle,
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
            remarks.append(describe_problem(self.troubled[0]))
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


def is_input(entry: Entry) -> bool:
    """A pattern that matches nothing has a row, but is no more an input than an empty folder."""
    return entry.source.problem != NO_MATCH


def is_troubled(entry: Entry) -> bool:
    return entry.status in ("failed", "partial")


def describe_problem(entry: Entry) -> str:
    return printable(f"{entry.name}: {worded(entry.reason).rstrip('.')}.")


def final_state(summary: Summary, outcome: Outcome, origin: Origin) -> State[Summary]:
    message = " ".join([f"{summary.describe()}.", *outcome.remarks()])
    name = _BY_EXIT_CODE.get(summary.exit_code, "Completed")
    is_finished = summary.exit_code != ExitCode.UNFINISHED
    # A failed state would raise in a program that has called the flow.
    if outcome.all_failed and is_finished and origin is not Origin.FLOW_CALL:
        # With the name that an automation on failed inputs waits for.
        return Failed(name="NeedsAttention", message=" ".join(outcome.remarks()))
    if origin.awaits_state or not is_finished:
        return Completed(name=name, message=message, data=summary)
    if outcome.found_nothing:
        name = "NoInputs"
    elif origin is Origin.SCHEDULE and not outcome.troubled:
        name = "Completed"
    if name == "Completed" and outcome.mostly_suspect:
        name = "Suspect"
    return Completed(name=name, message=message, data=summary)
