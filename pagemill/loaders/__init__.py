"""Loaders for other frameworks. Each is a shell on `load_chunks`."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from pagemill.api.reading import Readable, read
from pagemill.api.results import Workspace, open_workspace
from pagemill.document.chunking import ChunkSize
from pagemill.document.frames import chunk_records

Loadable = Readable | Workspace


class Passage(NamedTuple):
    id: str
    text: str
    metadata: dict[str, Any]  # plain JSON


def load_chunks(
    source: Loadable, size: int | None, tokenizer: str | None, settings: dict[str, Any]
) -> Iterator[Passage]:
    """Of a file, or of a workspace, whose documents are read one at a time."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        source = open_workspace(source, **settings)
    if isinstance(source, Workspace):
        most, documents = source.chunk_size(size, tokenizer), iter(source)
    else:
        most, documents = ChunkSize.of(size, tokenizer), iter([read(source, **settings)])
    for document in documents:
        for chunk in chunk_records(document, most):
            metadata = {k: list(v) if isinstance(v, tuple) else v for k, v in chunk.items()}
            yield Passage(str(metadata.pop("id")), str(metadata.pop("text")), metadata)
