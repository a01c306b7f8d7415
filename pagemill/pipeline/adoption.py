"""Takes over a workspace that olmOCR made, without a request and without reading a PDF.

Each of olmOCR's results files is a piece of work that remains for as long as the file lies in
results/. It moves to olmocr/results/ only once its documents are in the ledger and in Pagemill's
own shards, so a kill at any point loses nothing, and the next run goes on.
"""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from pagemill import sources, storage
from pagemill.common.messages import plural
from pagemill.config.recipe import ADOPTED
from pagemill.exporters.markdown import write_markdown
from pagemill.pipeline.aggregate import aggregate
from pagemill.pipeline.intake import Intake
from pagemill.pipeline.run import Run, logging_progress
from pagemill.sources import Source
from pagemill.sources.source import escape
from pagemill.workspace import olmocr, segments
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Result, totals, verdict

log = logging.getLogger(__name__)

_INDEX_TAKEN = "state/olmocr-index.sha256"
_TRIED_PATHS = 50


def adopt(run: Run) -> bool:
    """Gives whether there was anything to take over."""
    store = run.store
    index, files = store.read(olmocr.INDEX), olmocr.result_files(store)
    digest = _digest(index or b"").encode()
    if not files and (not index or store.read(_INDEX_TAKEN) == digest):
        return False
    paths = [path for item in olmocr.work_items(store, index).values() for path in item]
    log.info("Adopting olmOCR's work on %s.", plural(len(paths), "input") if paths else "inputs")
    adoption = _Adoption(run)
    adoption.add_entries(paths)
    taken, total = {}, plural(len(files), "results file")
    for name in logging_progress(files, f"Adopted %s of {total}."):
        data = store.read(name) or b""
        adoption.take(name, data)
        taken[name] = _digest(data)
    aggregate(run, standard_only=True)
    run.ledger.log.sync()
    for name in files:
        data = store.read(name) or b""
        if _digest(data) == taken[name]:  # else olmOCR is still at work on it
            olmocr.set_aside(store, name, data)
            store.delete(name)
    store.write(_INDEX_TAKEN, digest)
    log.info(
        "Adopted %s, and %s left to convert. olmOCR's own results are now in %s/.",
        plural(adoption.count, "document"),
        f"{sum(entry.status == 'pending' for entry in run.ledger.entries.values()):,}",
        store.locate(f"{olmocr.ORIGINALS}/results"),
    )
    return True


class _Adoption:
    def __init__(self, run: Run) -> None:
        self._run, self._store, self._ledger = run, run.store, run.ledger
        self._intake = Intake(run.ledger, run.number, filtering=run.settings.apply_filter)
        self._locations = {e.source.name: at for at, e in run.ledger.entries.items()}
        self.count = 0

    def add_entries(self, names: Iterable[str]) -> None:
        """Give an entry to each input that these names of olmOCR's stand for."""
        new = [name for name in dict.fromkeys(names) if escape(name) not in self._locations]
        unlisted = []
        for source in self._run.until_ended(self._find(new)):
            if source.name not in self._locations:
                self._locations[source.name] = source.location
                if source.location not in self._ledger.entries:
                    unlisted.append(source)
        self._ledger.commit(*self._intake.changes(unlisted))

    def take(self, file: str, data: bytes) -> None:
        lines = list(olmocr.finished(data))
        documents = [document for document in lines if document]
        if damaged := len(lines) - len(documents):
            log.warning("%s has %s, which cannot be adopted.", file, plural(damaged, "broken line"))
        self.add_entries(document.name for document in documents)
        work: dict[str, olmocr.Finished] = {}
        for document in documents:
            location = self._locations.get(escape(document.name))
            if location is None:
                log.warning("%s: %s names no document, and is not adopted.", file, document.name)
            elif not self._ledger.entries[location].result:
                work.setdefault(location, document)
        entries = [self._ledger.entries[location] for location in work]
        with ThreadPoolExecutor(segments.PARALLEL_READS) as threads:
            self._ledger.commit(*threads.map(self._finish, entries, work.values()))
        self.count += len(work)

    def _finish(self, entry: Entry, finished: olmocr.Finished) -> Entry:
        checkpoints = Checkpoints(self._store, finished.content)
        for page in finished.pages:
            checkpoints.add(page)
        checkpoints.compact()
        result = Result(
            content=finished.content,
            recipes=(ADOPTED,),
            pages=len(finished.pages),
            date=finished.date,
        )
        document = checkpoints.document(entry.name, result)
        text, there = document.text.encode(), self._store.read(entry.markdown)
        if there != text:
            if there is not None:  # edited since, or another input's that had the same path
                olmocr.set_aside(self._store, entry.markdown, there)
            write_markdown(self._store, entry, document)
        status, reason = verdict(document)
        return replace(
            entry,
            run=self._run.number,
            status=status,
            reason=reason,
            lasting=True,
            recipes=result.recipes,
            started=None,
            result=totals(document, result),
        )

    def _find(self, names: list[str]) -> Iterator[Source]:
        """The sources, under the names that olmOCR knew them by."""
        base = _start_folder(names, self._store.local)
        spelt = {os.path.join(base, name) if _is_relative(name) else name: name for name in names}
        original = {escape(path): escape(name) for path, name in spelt.items()}
        # A tarball's other members meant nothing to olmOCR either.
        settings, store = self._run.settings, self._store
        for source in sources.discover(spelt, settings, workspace=store, skipped=lambda _: None):
            archive, mark, member = source.name.partition("::")
            name = original.get(source.name) or original.get(archive, archive) + mark + member
            if mark and not source.archive and source.problem:  # its archive is gone
                source = replace(source, archive=source.location.partition("::")[0])
            yield replace(source, name=name)


def _start_folder(names: list[str], workspace: Path | None) -> str:
    """Where olmOCR was started, which it does not record: here, or else above the workspace."""
    relative = [name.partition("::")[0] for name in names if _is_relative(name)]
    tried = relative[:: len(relative) // _TRIED_PATHS + 1]
    folders = ["", *map(str, workspace.parents if workspace else ())]
    return max(folders, key=lambda f: sum(os.path.isfile(os.path.join(f, n)) for n in tried))


def _is_relative(name: str) -> bool:
    return not storage.is_url(name) and not os.path.isabs(name)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
