"""`pagemill status`: it only reads the workspace, so it works during a run and without Prefect."""

import dataclasses
import json

from pagemill.cli import olmocr_status
from pagemill.cli.summary import attention_lines
from pagemill.common.messages import printable
from pagemill.errors import ExitCode
from pagemill.settings import Settings
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.lock import Holder, WorkspaceLock
from pagemill.workspace.olmocr import is_olmocr_workspace
from pagemill.workspace.runs import last_run
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary, summarise
from pagemill.workspace.version import is_workspace, require_workspace


def run(workspace: str, settings: Settings, *, as_json: bool) -> ExitCode:
    store = Store(workspace, settings)
    if not is_workspace(store) and is_olmocr_workspace(store):
        summary, dropped = olmocr_status.survey(store)
        lines = olmocr_status.describe(summary, dropped, workspace)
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
