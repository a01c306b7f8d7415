"""The paths that a list names, whatever its format."""

import gzip
import io
import itertools
import os
import zlib
from collections.abc import Callable, Iterator
from typing import IO, cast

from pagemill import storage
from pagemill.sources import records
from pagemill.sources.archives import is_damage
from pagemill.sources.kinds import bare_name
from pagemill.sources.lists import ListError, Row, read_list, respellings, tidy
from pagemill.sources.skipped import OnSkip, Skipped
from pagemill.sources.source import escape, read_problem
from pagemill.storage import Disk, FileInfo, Storage, is_pattern, is_url

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 32 << 20  # an export may have its first accent far down


def listed_paths(
    entry: FileInfo,
    store: Storage,
    stat: Callable[[str], FileInfo],
    skipped: OnSkip,
    failed: Callable[[str], None],
) -> Iterator[Row]:
    """`failed` is told why the list cannot be read to its end."""
    list_folder = "" if is_url(entry.name) else os.path.dirname(entry.name)
    skips = itertools.count(1)

    def exists(cell: str) -> bool:
        return stat(_path_of_cell(cell, list_folder)).error is None

    def skip_row(row: str) -> None:
        row = " ".join(map(storage.without_credentials, row.split()))
        name, location = f"{entry.name}: the line {row[:80]!r}", f"{entry.location}::{next(skips)}"
        skipped(Skipped(escape(name), escape(location), noun="list row"))

    try:
        empty = True
        with store.open(entry.location) as file:
            for row in _rows(file, bare_name(entry.name), exists, skip_row):
                empty = False
                yield Row(_path_of_cell(row.name, list_folder), row.columns)
        if empty:
            skipped(Skipped(escape(entry.name), escape(entry.location), noun="empty list"))
    except ListError as error:
        failed(str(error))
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        if isinstance(error, OSError) and not is_damage(error):
            failed(read_problem(error))
        else:
            failed(f"the list is damaged: {storage.cause(error)}")


def _rows(
    file: IO[bytes], name: str, exists: Callable[[str], bool], skip_row: Callable[[str], None]
) -> Iterator[Row]:
    if name.endswith(".gz"):
        file, name = cast(IO[bytes], gzip.GzipFile(fileobj=file)), name.removesuffix(".gz")
    if name.endswith(".parquet"):
        return records.rows_of(records.parquet_records(file), exists, skip_row)
    if name.endswith((".jsonl", ".ndjson")):
        return records.jsonl_rows(_as_text(file), exists, skip_row)
    return read_list(_as_text(file), exists, skip_row)


def _as_text(file: IO[bytes]) -> IO[str]:
    import chardet

    buffered = io.BufferedReader(cast(io.RawIOBase, file), _SAMPLE_BYTES)
    sample = buffered.peek()
    found = chardet.detect(
        sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )
    return io.TextIOWrapper(buffered, found["encoding"] or "utf-8", errors="surrogateescape")


def _path_of_cell(cell: str, list_folder: str) -> str:
    """The path that a cell names: from the current folder or, failing that, from the list's own."""
    name = tidy(cell)
    if is_url(name):
        return name
    for spelling in map(storage.native, respellings(cell)):
        for path in (spelling, os.path.join(list_folder, spelling)):
            if os.path.lexists(path):
                return path
    if list_folder and is_pattern(name) and not any(Disk().glob(name)):
        nearby = os.path.join(list_folder, name)
        return nearby if any(Disk().glob(nearby)) else name
    return name
