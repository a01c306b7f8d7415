"""What every exporter is: it is given the documents of one shard, and writes that shard's files."""

from collections.abc import Container, Sequence
from contextlib import ExitStack
from typing import IO, ClassVar

from pagemill.document import Document
from pagemill.settings import OutputSettings
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store


class Shard:
    """Some 200 inputs that are exported together, and the way to the workspace's files."""

    def __init__(
        self, store: Store, settings: OutputSettings, number: int, entries: Sequence[Entry]
    ) -> None:
        self.store, self.settings, self.number = store, settings, number
        self.entries = {entry.name: entry for entry in entries if entry.result}
        self.open_files = ExitStack()

    def path_for(self, document: Document, folder: str, suffix: str) -> str:
        """A path of its own for the document, like that of its Markdown file."""
        stem = self.entries[document.name].markdown.partition("/")[2].removesuffix(".md")
        return f"{folder}/{stem}{suffix}"

    def write(self, path: str, data: bytes) -> None:
        """Replaces a file of the workspace, whole."""
        self.store.write(path, data)

    def open(self, path: str) -> IO[bytes]:
        """A file to stream to. It replaces `path` once the whole shard has been exported."""
        return self.open_files.enter_context(self.store.writing(path))


class Exporter:
    """One is made for each shard that has changed. It gets `add` for each document, in order."""

    version: ClassVar[str] = "1"  # change it to have every shard exported again
    folder: ClassVar[str] = ""  # if given, `is_missing` is told what is in it

    def __init__(self, shard: Shard) -> None:
        self.shard = shard

    def is_missing(self, present: Container[str]) -> bool:
        """Whether an unchanged shard must be exported again, as its file was deleted."""
        return False

    def add(self, document: Document) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        pass
