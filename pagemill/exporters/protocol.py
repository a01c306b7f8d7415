"""What every exporter is: it is given the documents of one shard, and writes their files."""

import io
from collections.abc import Container, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar

from pagemill.document import Document
from pagemill.errors import DocumentError, WorkspaceError
from pagemill.settings import Settings
from pagemill.workspace.exports import SHARD, ExportedFiles, Owned, hash_of
from pagemill.workspace.ledger import Entry
from pagemill.workspace.paths import NAME_BYTES, tagged
from pagemill.workspace.store import Store

if TYPE_CHECKING:
    from pagemill.exporters.originals import Original


class Shard:
    """Some 200 inputs that are exported together, and one exporter's way to the workspace."""

    def __init__(
        self, store: Store, settings: Settings, number: int, entries: dict[str, Entry], kind: str
    ) -> None:
        """`entries` are those that have a result, by name."""
        self.store, self.settings, self.number, self.entries = store, settings, number, entries
        self.kind = kind  # the exporter's name
        self._written: list[str] = []
        self.open_files = ExitStack()

    @cached_property
    def files(self) -> ExportedFiles:
        """Read only when it is needed, which it is not for most shards."""
        return ExportedFiles(self.store, self.kind, self.number)

    def path_for(self, document: Document, folder: str, suffix: str) -> str:
        """A path of its own for the document, like that of its Markdown file."""
        return path_beside(self.entries[document.name], folder, suffix)

    def write(self, path: str, data: bytes) -> None:
        """Replaces a file of the workspace, whole."""
        self._claim(path, hash_of(io.BytesIO(data)))
        self.store.write(path, data)

    def open(self, path: str) -> IO[bytes]:
        """A file to stream to. It replaces `path` once the whole shard has been exported."""
        self._claim(path)
        return self.open_files.enter_context(self.store.writing(path))

    def close(self, *, is_gone: bool) -> None:
        """Removes the files that were not written again, and those of documents that have left."""
        self.files.settle(Owned(SHARD, tuple(dict.fromkeys(self._written))))
        self.files.close(keeping=() if is_gone else [SHARD, *self.entries])

    def _claim(self, path: str, new_hash: str = "") -> None:
        try:
            self.files.claim(SHARD, path, new_hash)
        except DocumentError as error:
            raise WorkspaceError(f"Cannot export {self.kind}: {error}.") from None
        self._written.append(path)


class Exporter:
    """One is made for each shard that has changed. It gets `add` for each document, in order."""

    version: ClassVar[str] = "1"  # change it to have every shard exported again
    folder: ClassVar[str] = ""  # if given, `is_missing` is told what is in it

    def __init__(self, shard: Shard) -> None:
        self.shard = shard

    @property
    def stamp(self) -> str:
        """Its version, and any setting that its files depend on."""
        return self.version

    @property
    def is_complete(self) -> bool:
        """Whether it has left out no document that a later run should try again."""
        return True

    def is_missing(self, present: Container[str]) -> bool:
        """Whether an unchanged shard must be exported again, as its file was deleted."""
        return False

    def add(self, document: Document) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        pass


class DocumentExporter(Exporter):
    """It has files for each document, and is asked only for those of documents that changed."""

    def files(self, document: Document, original: "Original") -> Iterator[tuple[str, bytes | Path]]:
        """Each path with its bytes, or with a local file to copy. Several threads call it."""
        raise NotImplementedError

    @property
    def is_complete(self) -> bool:
        return all(self.shard.files[name].digest for name in self.shard.entries)

    def is_missing(self, present: Container[str]) -> bool:
        return bool(self.deleted(present))

    def deleted(self, present: Container[str]) -> set[str]:
        """The names of the documents that lack a file."""
        files = self.shard.files
        return {n for n in self.shard.entries if not all(f in present for f in files[n].files)}


def path_beside(entry: Entry, folder: str, suffix: str) -> str:
    """The path of its Markdown, in another folder and with another suffix."""
    *parents, stem = entry.markdown.removesuffix(".md").split("/")[1:]
    # The folder a.pdf would stand in the way of a.png's export.
    clashes = suffix[suffix.rfind(".") :].lower()
    parents = [tagged(x, "", x) if x.lower().endswith(clashes) else x for x in parents]
    too_long = len((stem + suffix).encode()) > NAME_BYTES
    return "/".join([folder, *parents, tagged(stem, suffix, stem) if too_long else stem + suffix])
