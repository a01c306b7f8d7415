"""Runs the exporters that have files for each document, on several documents at a time."""

import hashlib
import io
import logging
import shutil
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import msgspec

from pagemill.document import Document
from pagemill.errors import DocumentError, PageError, PagemillError
from pagemill.exporters.originals import Original, Originals
from pagemill.exporters.protocol import DocumentExporter
from pagemill.pipeline.run import Run
from pagemill.workspace.exports import Owned, hash_of
from pagemill.workspace.ledger import Entry

log = logging.getLogger(__name__)

_REMOTE_THREADS = 8  # they mostly wait for the store
_MOST_WARNINGS = 20


class Request(NamedTuple):
    exporter: DocumentExporter
    deleted: bool  # a file of the document was, so it is exported even if it has not changed


class DocumentExports:
    """It owns the threads and the inputs, and counts the documents that could not be exported."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._originals = Originals(run.settings, run.credentials)
        self._most = max(self._originals.processes, 0 if run.store.local else _REMOTE_THREADS)
        self._threads = ThreadPoolExecutor(self._most, "export")
        self._running: deque[Future[list[str]]] = deque()
        self.failures = 0

    def submit(self, entry: Entry, document: Document, exporters: Sequence[Request]) -> None:
        if not exporters:
            return
        self.drain(leaving=2 * self._most - 1)
        self._running.append(self._threads.submit(self._export, entry, document, exporters))

    def drain(self, leaving: int = 0) -> None:
        while len(self._running) > leaving:
            self._run.stop_if_ended()
            if wait([self._running[0]], 0.2).done and (said := self._running.popleft().result()):
                self.failures += 1
                if self.failures <= _MOST_WARNINGS:
                    log.warning("%s The next run or export tries again.", " ".join(said))

    def close(self) -> None:
        self._originals.stop()
        self._threads.shutdown(cancel_futures=True)
        self._originals.close()
        if self.failures > _MOST_WARNINGS:
            log.warning("In all, %s documents lack an export.", f"{self.failures:,}")

    def _export(self, entry: Entry, document: Document, exporters: Sequence[Request]) -> list[str]:
        """Gives what went wrong."""
        assert entry.result
        content, problems = entry.result.content, []
        pages = [(p.number, p.layer, p.size, p.reading) for p in document.pages]
        facts = msgspec.json.encode([content, entry.markdown, document.text, pages])
        made_from = hashlib.sha1(facts).hexdigest()[:16]
        original = Original(self._originals, entry)
        try:
            for exporter, deleted in exporters:
                files, digest = exporter.shard.files, f"{exporter.stamp}:{made_from}"
                old = files[entry.name]
                if old.digest == digest and not deleted:
                    continue
                try:
                    written = self._write(exporter, document, original)
                except Exception as error:
                    problems.append(_problem(entry, exporter, error))
                    # Files of the same bytes may be all that is left of an input that is gone.
                    kept = files[entry.name].files if old.content in ("", content) else ()
                    files.settle(Owned(entry.name, kept, content))
                else:
                    files.settle(Owned(entry.name, written, content, digest))
        finally:
            original.close()
        return problems

    def _write(
        self, exporter: DocumentExporter, document: Document, original: Original
    ) -> tuple[str, ...]:
        store, written = self._run.store, []
        for path, data in exporter.files(document, original):
            self._run.stop_if_ended()
            with io.BytesIO(data) if isinstance(data, bytes) else data.open("rb") as source:
                exporter.shard.files.claim(document.name, path, hash_of(source))
                source.seek(0)
                with store.writing(path) as file:
                    shutil.copyfileobj(source, file)
            written.append(path)
        return tuple(written)


def _problem(entry: Entry, exporter: DocumentExporter, error: Exception) -> str:
    """Raises an error that is the run's. One odd document must never stop the others."""
    is_its_own = isinstance(error, DocumentError | PageError)
    if not is_its_own and isinstance(error, PagemillError | InterruptedError | CancelledError):
        raise error
    cause = error if is_its_own else f"{type(error).__name__}: {error}"
    return f"{entry.name} is not exported as {exporter.shard.kind}: {cause}."
