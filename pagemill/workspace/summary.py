"""The state of a workspace in figures, for `status`, a run's last words and Prefect's UI."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import get_args

from msgspec.structs import replace

from pagemill.common.messages import plural
from pagemill.document import PageStatus
from pagemill.errors import ExitCode
from pagemill.workspace.changes import read_status
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import DocumentStatus, Entry, Ledger, page_totals
from pagemill.workspace.store import Store

MOST_PROBLEMS = 100


@dataclass(frozen=True)
class Problem:
    source: str
    status: str
    reason: str


@dataclass(frozen=True)
class Summary:
    """Totals over the whole workspace. Only `changes` is about one run."""

    workspace: str
    documents: dict[str, int]  # by status
    pages: dict[str, int]  # by status; "pending" counts only documents that have been opened
    spared_pages: int = 0  # by hybrid routing
    input_tokens: int = 0
    output_tokens: int = 0
    problems: list[Problem] = field(default_factory=list)  # the first failed or partial inputs
    exit_code: ExitCode = ExitCode.OK
    second_pages: int = 0  # that a second model was asked for; its tokens are part of the above
    second_input_tokens: int = 0
    second_output_tokens: int = 0
    excerpts: int = 0  # documents of which only the pages that --pages named were read
    outdated_documents: int = 0  # those that `retry --outdated` would redo
    gone: int = 0  # failed or partial inputs whose files have been deleted since
    run: int = 0  # the workspace's last run that reached its end
    changes: dict[str, int] = field(default_factory=dict)  # what it added, changed and removed
    repaired_pages: int = 0  # on which a model's answer was mended
    repairs: int = 0

    @property
    def troubled(self) -> int:
        """The inputs that need attention."""
        return self.documents["failed"] + self.documents["partial"] - self.gone

    def describe_changes(self) -> str:
        parts = [f"{count:,} {kind}" for kind, count in self.changes.items() if count]
        return f"Documents in this run: {', '.join(parts) or 'none added, changed or removed'}."

    def describe(self) -> str:
        return f"{_counts(self.documents, 'document')}; {_counts(self.pages, 'page')}"

    def describe_stages(self) -> list[str]:
        """Each model's pages and tokens, if there were two."""
        if not self.second_pages:
            return []
        sent = sum(self.pages.values()) - self.pages["blank"] - self.pages["pending"]
        second = self.second_input_tokens, self.second_output_tokens
        first = self.input_tokens - second[0], self.output_tokens - second[1]
        stages = ("First", sent - self.spared_pages, first), ("Second", self.second_pages, second)
        return [
            f"{name} model: {plural(pages, 'page')}, {tokens[0]:,} tokens in and {tokens[1]:,} out."
            for name, pages, tokens in stages
        ]


def summarise(store: Store, ledger: Ledger, named: Container[str] | None = None) -> Summary:
    """`named` holds the locations that a run was asked for: only they decide its exit code."""

    def is_named(entry: Entry) -> bool:
        return entry.source.location in (named or ())

    entries = ledger.in_order()
    documents = Counter(dict.fromkeys(get_args(DocumentStatus), 0))
    documents.update(entry.status for entry in entries)
    pages = Counter(dict.fromkeys((*get_args(PageStatus), "pending"), 0))
    results = []
    for entry in entries:
        result = entry.result
        if started := entry.started:
            done = [*Checkpoints.load(store, started.content).pages_of(started).values()]
            result = replace(page_totals(done, "", started), pages=len(done), spared=0)
            pages["pending"] += started.pages - len(done)
        if result:
            results.append(result)
            pages.update(ok=result.pages - result.blank - result.flagged, blank=result.blank)
            pages.update(suspect=result.suspect, fallback=result.fallback, failed=result.failed)
    troubled = [e for e in entries if e.needs_attention or (e.gone and is_named(e))]
    attention = any(named is None or is_named(entry) for entry in troubled)
    finished = ExitCode.ATTENTION if attention else ExitCode.OK
    status = read_status(store)
    return Summary(
        workspace=store.url,
        documents=dict(documents),
        pages=dict(pages),
        spared_pages=sum(result.spared for result in results),
        input_tokens=sum(result.input_tokens for result in results),
        output_tokens=sum(result.output_tokens for result in results),
        problems=[Problem(e.name, e.status, e.reason) for e in troubled[:MOST_PROBLEMS]],
        exit_code=ExitCode.UNFINISHED if documents["pending"] else finished,
        second_pages=sum(result.second_stage[0] for result in results),
        second_input_tokens=sum(result.second_stage[1] for result in results),
        second_output_tokens=sum(result.second_stage[2] for result in results),
        excerpts=sum(bool(e.result and e.result.selection) for e in entries),
        outdated_documents=sum(entry.is_outdated for entry in entries),
        gone=sum(entry.gone and not is_named(entry) for entry in entries),
        run=status.run,
        changes=status.counts,
        repaired_pages=sum(result.repaired for result in results),
        repairs=sum(max(result.repairs, result.repaired) for result in results),
    )


def _counts(by_status: dict[str, int], noun: str) -> str:
    parts = ", ".join(f"{count:,} {status}" for status, count in by_status.items() if count)
    return plural(sum(by_status.values()), noun) + (f" ({parts})" if parts else "")
