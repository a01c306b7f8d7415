"""`pagemill export`: further outputs from the checkpoints, without a model or Prefect."""

from functools import partial

from pagemill.cli.arguments import Invocation
from pagemill.cli.display import Display
from pagemill.common.messages import plural, printable
from pagemill.config import registry
from pagemill.config.loading import suggestion
from pagemill.errors import ExitCode, UsageError
from pagemill.pipeline.aggregate import aggregate, export_further, remove_export
from pagemill.pipeline.coordinator import Coordinator, open_run, while_holding
from pagemill.pipeline.run import Progress
from pagemill.settings import STANDARD_EXPORTS
from pagemill.workspace.exports import chosen_exports, refuse_foreign_folders


def run(call: Invocation) -> ExitCode:
    options = call.options
    kinds = list(dict.fromkeys(options.kinds))
    if not options.remove:
        _require_installed(kinds)
    given = call.settings.model_copy(update={"export": [] if options.remove else kinds})
    work = partial(_remove if options.remove else _export, kinds)
    with Display(Progress(), None):
        return while_holding(open_run(options.workspace, given, call.credentials), work)


def _require_installed(kinds: list[str]) -> None:
    known = [kind for kind in registry.installed("exporter") if kind not in STANDARD_EXPORTS]
    for kind in kinds:
        if kind not in (*known, *STANDARD_EXPORTS):
            hint = suggestion(kind, known)
            raise UsageError(
                f"There is no export {kind!r}.{hint} The kinds are {', '.join(known)}."
            )


def _export(kinds: list[str], run: Coordinator) -> ExitCode:
    refuse_foreign_folders(run.store, run.settings)
    aggregate(run, standard_only=True)
    failures = export_further(run)
    folders = chosen_exports(run.store).folders
    for kind in kinds:
        print(f"{kind}: {printable(run.store.locate(folders.get(kind, '')))}")
    count = sum(entry.result is not None for entry in run.ledger.entries.values())
    lacking = f", and {failures:,} could not be exported in full" if failures else ""
    print(f"{plural(count - failures, 'document')} up to date{lacking}.")
    return ExitCode.ATTENTION if failures else ExitCode.OK


def _remove(kinds: list[str], run: Coordinator) -> ExitCode:
    """A kind that is gone already is no error, so the same command goes on after a kill."""
    chosen = chosen_exports(run.store).folders
    known = set(registry.installed("exporter")).difference(STANDARD_EXPORTS)
    if unknown := [kind for kind in kinds if kind not in chosen and kind not in known]:
        has = ", ".join(chosen) or "none"
        raise UsageError(f"{run.store.url} has no export {unknown[0]!r} to remove. It has {has}.")
    # One whose package is not installed goes last, as nothing knows its name afterwards.
    for kind in sorted(kinds, key=lambda kind: kind not in known):
        if kind in chosen:
            remove_export(run.store, kind)
        print(f"Removed the export {kind}." if kind in chosen else f"There is no export {kind}.")
    export_further(run)  # the blocks name the figures' crops only while there are any
    return ExitCode.OK
