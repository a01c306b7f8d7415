"""`pagemill report`: it takes no lock, so it works during a run and without Prefect."""

from pathlib import Path

from pagemill.credentials import Credentials
from pagemill.errors import ExitCode, UsageError
from pagemill.report import NAME
from pagemill.report.build import ReportInput, build_report
from pagemill.report.limits import FULL
from pagemill.settings import Settings
from pagemill.storage import cause
from pagemill.wording import printable
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.lock import WorkspaceLock
from pagemill.workspace.runs import last_run
from pagemill.workspace.store import Store
from pagemill.workspace.summary import summarise
from pagemill.workspace.version import require_workspace


def run(workspace: str, given: Settings, credentials: Credentials, output: str | None) -> ExitCode:
    store = Store(workspace, given)
    require_workspace(store)
    ledger = Ledger(store)
    ledger.refresh()
    last = last_run(store)
    holder = WorkspaceLock(store).holder()
    report = ReportInput(
        store,
        ledger,
        summarise(store, ledger),
        # The sources are reached as the last conversion reached them.
        Settings.restored((last.settings if last else {}) | given.saved() | {"work_pool": None}),
        credentials | Credentials.from_environment(),
        running=holder.describe() if holder else "",
    )
    html = build_report(report, FULL)
    if output:
        try:
            Path(output).expanduser().write_bytes(html)
        except OSError as error:
            raise UsageError(f"Cannot write {output}: {cause(error)}. Change --output.") from None
    else:
        store.write(NAME, html)
    print(printable(output or store.locate(NAME)))
    return ExitCode.OK
