"""Refuses wrong usage before anything is started or written."""

from collections.abc import Sequence

from pagemill import sources
from pagemill.errors import UsageError
from pagemill.settings import Settings
from pagemill.workspace import olmocr, runs, version
from pagemill.workspace.exports import refuse_foreign_folders
from pagemill.workspace.store import Store


def check_conversion(workspace: str, inputs: Sequence[str], settings: Settings) -> Store:
    sources.check_inputs(inputs)
    store = Store(workspace, settings)
    store.require_lockable()
    if not version.is_workspace(store):
        if not inputs and not olmocr.is_olmocr_workspace(store):
            raise UsageError(f"There is no workspace at {store.url}. Name its inputs with --pdfs.")
        version.refuse_foreign_files(store)
    refuse_foreign_folders(store, settings)
    return store


def check_retry(
    workspace: str, changes: Settings, *, suspect: bool, outdated: bool
) -> tuple[Store, Settings]:
    """A retry has the settings of the last conversion, but for those that `changes` sets."""
    if suspect and outdated:
        raise UsageError("--outdated sends no request, and --suspect may. Give one at a time.")
    store = Store(workspace, changes)
    store.require_lockable()
    version.require_adoptable(store)
    last = runs.last_run(store)
    return store, Settings.restored(last.settings if last else {}).for_retry(changes)
