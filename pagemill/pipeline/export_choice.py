"""Which exporters a run uses: the standard ones, those that it names, and those named before."""

import logging
from collections.abc import Iterable

from msgspec.structs import asdict

from pagemill.config import registry
from pagemill.errors import UsageError
from pagemill.exporters.protocol import Exporter
from pagemill.settings import STANDARD_EXPORTS, Settings
from pagemill.workspace.exports import ChosenExports, choose_exports, chosen_exports
from pagemill.workspace.store import Store

log = logging.getLogger(__name__)


def load_exporters(kinds: Iterable[str]) -> dict[str, type[Exporter]]:
    return {kind: registry.load("exporter", kind) for kind in kinds}


def refuse_foreign_folders(store: Store, settings: Settings) -> None:
    """A new export must not write among the user's own files, such as inputs in pdf/."""
    named = [kind for kind in settings.export if kind not in STANDARD_EXPORTS]
    known = chosen_exports(store).folders if named else {}
    for kind, exporter in load_exporters([kind for kind in named if kind not in known]).items():
        if exporter.folder and next(store.tree(exporter.folder), None):
            raise UsageError(
                f"{store.locate(exporter.folder)} has files that Pagemill did not write, and the "
                f"export {kind} goes there. Move them away."
            )


def remember_exports(store: Store, settings: Settings) -> ChosenExports:
    """Adds what the settings name to the workspace's choice."""
    before = chosen_exports(store)
    named = load_exporters([kind for kind in settings.export if kind not in STANDARD_EXPORTS])
    folders = before.folders | {kind: exporter.folder for kind, exporter in named.items()}
    invalidates = settings.invalidate_digital_signatures or before.invalidate_digital_signatures
    chosen = ChosenExports(folders, settings.chunk_size or before.chunk_size, invalidates)
    if chosen != before:
        refuse_foreign_folders(store, settings)
        choose_exports(store, chosen)
    return chosen


def with_all_exports(store: Store, settings: Settings) -> Settings:
    """The settings with the workspace's whole choice, to which their own is added."""
    chosen = remember_exports(store, settings)
    folders, installed = chosen.folders, registry.installed("exporter")
    for kind in sorted(folders.keys() - installed):
        log.warning("The export %s is left as it is: its package is not installed here.", kind)
    kinds = [kind for kind in folders if kind in installed]
    kept = {name: value for name, value in asdict(chosen).items() if name != "folders"}
    return settings.model_copy(update={"export": kinds, **kept})


def forget_export(store: Store, kind: str) -> None:
    chosen = chosen_exports(store)
    folders = {other: folder for other, folder in chosen.folders.items() if other != kind}
    invalidates = chosen.invalidate_digital_signatures and kind != "pdf"
    choose_exports(store, ChosenExports(folders, chosen.chunk_size, invalidates))
