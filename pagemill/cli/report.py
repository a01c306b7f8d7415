"""`pagemill report`: it takes no lock, so it works during a run and without Prefect."""

from pathlib import Path

from pagemill.cli.arguments import Invocation
from pagemill.common.messages import printable
from pagemill.errors import ExitCode, UsageError
from pagemill.report import NAME
from pagemill.report.build import ReportInput, build_report
from pagemill.report.limits import FULL
from pagemill.storage import cause
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.runs import settings_for_reading
from pagemill.workspace.store import Store
from pagemill.workspace.summary import summarise
from pagemill.workspace.version import require_workspace


def run(call: Invocation) -> ExitCode:
    store, output = Store(call.options.workspace, call.settings), call.options.output
    require_workspace(store)
    ledger = Ledger(store)
    ledger.refresh()
    holder = WorkspaceLock(store).holder()
    report = ReportInput(
        store,
        ledger,
        summarise(store, ledger),
        settings_for_reading(store, call.settings),
        running=holder.describe() if holder else "",
        output=Path(output).expanduser() if output else None,
    )
    html = build_report(report, FULL)
    if report.output:
        try:
            report.output.write_bytes(html)
        except OSError as error:
            raise UsageError(f"Cannot write {output}: {cause(error)}. Change --output.") from None
    else:
        store.write(NAME, html)
    print(printable(output or store.locate(NAME)))
    return ExitCode.OK
