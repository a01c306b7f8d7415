"""The state of a workspace in figures, for `status`, a run's last words and Prefect's UI."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import get_args

from pagemill.common.messages import plural
from pagemill.document import PageStatus
from pagemill.errors import ExitCode
from pagemill.workspace.changes import read_status
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import DocumentStatus, Entry, Ledger, second_stage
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
    documents = Counter(dict.fromkeys(get_args(DocumentStatus), 0))
    pages = Counter(dict.fromkeys((*get_args(PageStatus), "pending"), 0))
    spared = input_tokens = output_tokens = gone = 0
    troubled: list[Entry] = []
    second = [(0, 0, 0)]
    for entry in ledger.entries.values():
        documents[entry.status] += 1
        if entry.needs_attention or (entry.gone and entry.source.location in (named or ())):
            troubled.append(entry)
        elif entry.gone:
            gone += 1
        if entry.started:
            done = Checkpoints.load(store, entry.started.content).pages_of(entry.started)
            second.append(second_stage(done.values()))
            pages.update(page.status for page in done.values())
            pages["pending"] += entry.started.pages - len(done)
            input_tokens += sum(page.input_tokens for page in done.values())
            output_tokens += sum(page.output_tokens for page in done.values())
        elif result := entry.result:
            flagged = result.blank + result.suspect + result.fallback + result.failed
            pages["ok"] += result.pages - flagged
            pages["blank"] += result.blank
            pages["suspect"] += result.suspect
            pages["fallback"] += result.fallback
            pages["failed"] += result.failed
            spared += result.spared
            second.append(result.second_stage)
            input_tokens += result.input_tokens
            output_tokens += result.output_tokens
    troubled.sort(key=lambda entry: entry.number)
    attention = any(named is None or entry.source.location in named for entry in troubled)
    finished = ExitCode.ATTENTION if attention else ExitCode.OK
    second_pages, second_input, second_output = map(sum, zip(*second, strict=True))
    status = read_status(store)
    return Summary(
        workspace=store.url,
        documents=dict(documents),
        pages=dict(pages),
        spared_pages=spared,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        problems=[Problem(e.name, e.status, e.reason) for e in troubled[:MOST_PROBLEMS]],
        exit_code=ExitCode.UNFINISHED if documents["pending"] else finished,
        second_pages=second_pages,
        second_input_tokens=second_input,
        second_output_tokens=second_output,
        excerpts=sum(bool(e.result and e.result.selection) for e in ledger.entries.values()),
        outdated_documents=sum(entry.is_outdated for entry in ledger.entries.values()),
        gone=gone,
        run=status.run,
        changes=status.counts,
    )


def _counts(by_status: dict[str, int], noun: str) -> str:
    parts = ", ".join(f"{count:,} {status}" for status, count in by_status.items() if count)
    return plural(sum(by_status.values()), noun) + (f" ({parts})" if parts else "")
