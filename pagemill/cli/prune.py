"""`pagemill prune`: it needs neither a model nor Prefect."""

import sys
from collections.abc import Sequence
from functools import partial

from pagemill.cli.arguments import Invocation
from pagemill.cli.display import Display
from pagemill.common.messages import plural, printable
from pagemill.errors import ExitCode, UsageError
from pagemill.pipeline.coordinator import Coordinator, open_run, while_holding
from pagemill.pipeline.prune import Survey, forget, purge, survey
from pagemill.pipeline.run import Progress
from pagemill.sources.skipped import drop_missing
from pagemill.workspace.checkpoints import delete_orphans, note_unused

_NAMES_SHOWN = 20


def run(call: Invocation) -> ExitCode:
    options = call.options
    deleted = options.deleted or ()
    for name in deleted:
        if not name.rpartition("://")[2].strip("/ "):  # as an unset shell variable leaves it
            raise UsageError(f"--deleted {name!r} names no folder. Give the one that was deleted.")
    held = open_run(options.workspace, call.settings, call.credentials)
    if options.dry_run:  # it takes no lock
        held.ledger.refresh()
        found = survey(held, held.ledger.in_order(), deleted)
    else:
        with Display(Progress(), None):
            found = while_holding(held, partial(_remove, deleted, options.purge))
    shown = found.gone if options.dry_run else found.gone[:_NAMES_SHOWN]
    for entry in shown:
        print(printable(f"  {entry.status:<8} {entry.name}"))
    if more := len(found.gone) - len(shown):
        print(f"  and {more:,} more")
    if not found.gone:
        print("Nothing to remove.")
    else:
        verb = "Would remove" if options.dry_run else "Removed"
        print(f"{verb} {plural(len(found.gone), 'input')}.")
    if not found.unsure:
        return ExitCode.OK
    advice = "If those were deleted, name their folder with --deleted."
    print(*found.describe_doubts(), advice, sep="\n", file=sys.stderr)
    return ExitCode.ATTENTION


def _remove(deleted: Sequence[str], is_purge: bool, run: Coordinator) -> Survey:
    found = survey(run, run.ledger.in_order(), deleted)
    forget(run, found.gone)
    drop_missing(run.store)
    run.finish(named=())
    if is_purge:
        purge(run)
    else:
        note_unused(run.store, run.ledger)
        delete_orphans(run.store, run.ledger)
    return found
