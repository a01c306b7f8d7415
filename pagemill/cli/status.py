"""`pagemill status`: it only reads the workspace, so it works during a run and without Prefect."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from pagemill.cli.arguments import Invocation
from pagemill.cli.summary import attention_lines
from pagemill.common.messages import command, plural, printable
from pagemill.document import PageStatus
from pagemill.errors import ExitCode
from pagemill.workspace import olmocr
from pagemill.workspace.ledger import DocumentStatus, Ledger
from pagemill.workspace.lock import Holder, WorkspaceLock
from pagemill.workspace.runs import last_run
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary, summarise
from pagemill.workspace.version import is_workspace, require_workspace


def run(call: Invocation) -> ExitCode:
    workspace, settings = call.options.workspace, call.settings
    as_json = getattr(call.options, "json", False)  # olmOCR's --stats has no such flag
    store = Store(workspace, settings)
    if not is_workspace(store) and olmocr.is_olmocr_workspace(store):  # not yet adopted
        summary, dropped = _survey_olmocr(store)
        lines = _describe_olmocr(summary, dropped, workspace)
        print(_json(summary) if as_json else "\n".join(lines))
        return ExitCode.OK
    require_workspace(store)
    ledger = Ledger(store)
    ledger.refresh()
    summary = summarise(store, ledger)
    holder = WorkspaceLock(store).holder()
    last = last_run(store)
    if as_json:
        print(_json(summary, last.recipe.model if last else None, holder))
        return ExitCode.OK
    print(printable(store.url + (f", read with {last.recipe.describe()}" if last else "")))
    print(holder.describe() if holder else "No run is in progress.", end="\n\n")
    print(*_table(summary), sep="\n", end="\n\n")
    if summary.input_tokens:
        print(f"Tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out.")
    for line in summary.describe_stages() + attention_lines(summary, workspace, settings):
        print(line)
    return ExitCode.OK


def _json(summary: Summary, model: str | None = None, holder: Holder | None = None) -> str:
    counts = dataclasses.asdict(summary)
    del counts["exit_code"]
    running = holder and {"host": holder.host, "pid": holder.pid, "since": holder.since.isoformat()}
    return json.dumps(counts | {"model": model or None, "running": running}, indent=2)


def _table(summary: Summary) -> list[str]:
    columns = [
        [f"{title:<10}{sum(counts.values()):>12,}"]
        + [f"  {status:<8}{count:>12,}" for status, count in counts.items()]
        for title, counts in (("Documents", summary.documents), ("Pages", summary.pages))
    ]
    return ["      ".join(row) for row in zip(*columns, strict=True)]


def _describe_olmocr(summary: Summary, dropped: int, workspace: str) -> Iterator[str]:
    yield f"{printable(summary.workspace)} is olmOCR's: {summary.describe()}."
    yield f"Tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out."
    if pending := summary.documents["pending"]:
        unreached = pending - dropped
        yield f"olmOCR dropped {plural(dropped, 'input')}, and never reached {unreached:,}."
    yield f"To adopt it and convert the rest: {command('pagemill', workspace)}"


def _survey_olmocr(store: Store) -> tuple[Summary, int]:
    """The totals, and how many inputs olmOCR dropped. An untouched tarball counts as one."""
    documents = Counter(dict.fromkeys(get_args(DocumentStatus), 0))
    pages = Counter(dict.fromkeys((*get_args(PageStatus), "pending"), 0))
    names: set[str] = set()
    tokens_in = tokens_out = 0
    files = olmocr.result_files(store)
    for file in files:
        for document in olmocr.finished(store.read(file) or b""):
            if document and document.name not in names:
                names.update((document.name, document.name.partition("::")[0]))
                statuses = [page.status for page in document.pages]
                documents["partial" if "fallback" in statuses else "done"] += 1
                pages.update(statuses)
                tokens_in += sum(page.input_tokens for page in document.pages)
                tokens_out += sum(page.output_tokens for page in document.pages)
    ended, dropped = set(files), 0
    for item, paths in olmocr.work_items(store, store.read(olmocr.INDEX)).items():
        lacking = sum(path not in names for path in paths)
        documents["pending"] += lacking
        dropped += lacking * (f"results/output_{item}.jsonl" in ended)
    summary = Summary(
        store.url, dict(documents), dict(pages), input_tokens=tokens_in, output_tokens=tokens_out
    )
    return summary, dropped
