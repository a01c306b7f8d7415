"""Lists of inputs: one to a line, in a column of a table, or in a field of JSON Lines or Parquet.

A comma or a quote can as well belong to a file's name, so a text's layout is chosen by trial: the
one under which the first rows name the most files that exist.
"""

import csv
import gzip
import io
import itertools
import json
import os
import re
import shutil
import tempfile
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from itertools import chain, islice, zip_longest
from typing import IO, NamedTuple, cast

from pagemill import storage
from pagemill.sources.archives import is_damage
from pagemill.sources.columns import encode_columns
from pagemill.sources.skipped import OnSkip, Skipped
from pagemill.sources.source import Kind, bare_name, escape, is_on_the_web, kind_of, read_problem
from pagemill.storage import FileInfo, Storage, is_pattern, is_url
from pagemill.storage.disk import Disk, native

SAMPLE_ROWS = 30
LONGEST_LINE = 1 << 17

_PADDING = " \t\r\n\x0b\x0c\x1a\xa0\u200b\u200e\u200f\u202a\u202c\u202f\u3000\ufeff"
_END = "\0"  # a sentinel row, to detect a quote that is never closed
_REMARK = re.compile(r"#|```|(?:grand |sub)?total:?$", re.IGNORECASE)
_HEADER = re.compile(r"\b(?:path|file|filename|name|url|source|location|pdf)s?\b", re.IGNORECASE)
_QUOTES = ('""', "''", "“”", "‘’")
_PATH_LIKE = re.compile(r"^(?:[a-zA-Z][\w+.-]*://|[~.]*/|[A-Za-z]:\\)|^\S*[/\\*]\S*$")
Record = dict[str, object]
_BATCH_ROWS = 4096
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 32 << 20  # an export may have its first accent far down

# A column of these beside one of PDFs mostly says what the PDFs were made from.
_LESSER_KINDS = (Kind.OFFICE, Kind.MAIL, Kind.OTHER)


class ListError(Exception):
    """The file is not a list of inputs."""


class Row(NamedTuple):
    name: str
    columns: str = ""  # its other cells, as in a Source


class Fitness(NamedTuple):
    """How well a column does as the one with the paths. The fields are in order of weight."""

    files_found: int
    is_called_path: bool
    files_on_the_web: int
    files: int
    found: int
    paths: int
    is_called_pdf: bool

    @property
    def is_plausible(self) -> bool:
        return bool(self.files or self.found or self.paths)


class _Layout(NamedTuple):
    delimiter: str = ""  # none: the whole line is the name
    column: int = 0

    def cells(self, lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        """Each row's name, with all of its cells."""
        if not self.delimiter:
            yield from ((line.rstrip("\n"), [line]) for line in lines)
            return
        for row in csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True):
            yield "".join(row[self.column : self.column + 1]), row

    def is_better_header(self, cells: Sequence[str], header: Sequence[str]) -> bool:
        """Of the rows above the first entry, the last one counts, unless another says "path"."""
        first = tidy(cells[0])
        if len(cells) < 2 or (first != "#" and _REMARK.match(first)):
            return False
        is_settled = bool(header) and _HEADER.search(header[self.column]) is not None
        return not is_settled or _HEADER.search(cells[self.column]) is not None

    def columns(self, header: Sequence[str], cells: Sequence[str]) -> str:
        """The cells beside the name. They stay text, so that 007 is never taken for 7."""
        if not self.delimiter:
            return ""
        values: dict[str, str] = {}
        for index, (title, cell) in enumerate(zip_longest(header, cells, fillvalue="")):
            if index != self.column:
                title = title if title and title not in values else f"column_{index + 1}"
                values[title] = cell.strip(_PADDING)
        return encode_columns(values)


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
        return rows_of(parquet_records(file), exists, skip_row)
    if name.endswith((".jsonl", ".ndjson")):
        return jsonl_rows(_as_text(file), exists, skip_row)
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
    for spelling in map(native, respellings(cell)):
        for path in (spelling, os.path.join(list_folder, spelling)):
            if os.path.lexists(path):
                return path
    if list_folder and is_pattern(name) and not any(Disk().glob(name)):
        nearby = os.path.join(list_folder, name)
        return nearby if any(Disk().glob(nearby)) else name
    return name


def read_list(
    file: IO[str], exists: Callable[[str], bool], skip_row: Callable[[str], None]
) -> Iterator[Row]:
    """The names in a list, as written. Titles, totals and comments go to `skip_row`."""
    exists = cache(exists)
    headings, header, listed = set[str](), list[str](), False
    lines = (line for line in _lines(file) if line.strip(_PADDING + ',;"') or '"' in line)
    try:
        sample = list(islice(lines, SAMPLE_ROWS))
        layout = _layout(sample, exists)
        for cell, cells in layout.cells(chain(sample, lines, [_END])):
            row = " ".join(cells)
            if row == _END:
                break
            if _END in row:
                raise ListError("a quote is never closed, so its later rows were not read")
            name = tidy(cell)
            if not row.strip(_PADDING + ',;"'):
                continue
            doubtful = name in headings or _REMARK.match(name) or not (listed or _is_path(name))
            if name and (not doubtful or exists(cell)):
                listed = True
                yield Row(cell, layout.columns(header, cells))
                continue
            headings.add(name)
            if not listed and name and layout.is_better_header(cells, header):
                if header:  # it was a title, then
                    skip_row(" ".join(header))
                header = list(map(tidy, cells))
            else:
                skip_row(row.strip(_PADDING))
    except (UnicodeError, csv.Error) as error:
        raise ListError(f"not a list of paths: {error}") from None
    if not listed and not all(_REMARK.match(text) or _HEADER.search(text) for text in headings):
        raise no_path_column()


def no_path_column(columns: Sequence[str] = ()) -> ListError:
    where = f"columns ({', '.join(columns)[:200]})" if columns else "lines"
    return ListError(
        f"not a list of paths: none of its {where} names a file. Give each input's path or URL "
        "on a line of its own, or in a column called `path`"
    )


def fitness(title: str, cells: Iterable[str], exists: Callable[[str], bool]) -> Fitness:
    """No web server is asked: a column of URLs may only say where the files once came from."""
    cells = [cell for cell in cells if tidy(cell)]
    files = [cell for cell in cells if kind_of(tidy(cell)) not in _LESSER_KINDS]
    on_web = {cell for cell in cells if is_on_the_web(tidy(cell))}
    found = {cell for cell in cells if cell not in on_web and exists(cell)}
    title = tidy(title).lower()
    return Fitness(
        files_found=sum(cell in found for cell in files),
        is_called_path=title == "path" and bool(files or on_web),
        files_on_the_web=sum(cell in on_web for cell in files),
        files=len(files),
        found=sum(cell in found or cell in on_web for cell in cells),
        paths=sum(_is_path(tidy(cell)) for cell in cells),
        is_called_pdf="pdf" in title,
    )


def tidy(cell: str) -> str:
    """A name without the padding and quotes that it may have been given."""
    name = cell.strip(_PADDING)
    if len(name) > 1 and name[0] + name[-1] in _QUOTES:
        name = name[1:-1].replace('""', '"').strip(_PADDING)
    return name


def respellings(cell: str) -> Iterator[str]:
    """What a cell may mean on this machine's disk, the likeliest first."""
    name = tidy(cell)
    yield cell
    yield name
    yield (name := name.replace("\\", "/"))
    yield unicodedata.normalize("NFC", name)
    yield unicodedata.normalize("NFD", name)
    with suppress(UnicodeError):  # a name on Linux is bytes, which `find` lists as they are
        yield os.fsdecode(name.encode("cp1252"))


def _lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(LONGEST_LINE):
        if "\0" in line or len(line) == LONGEST_LINE:
            raise ListError("not a list of paths: it is not lines of text")
        yield line


def _layout(sample: list[str], exists: Callable[[str], bool]) -> _Layout:
    layouts = [_Layout()]
    for delimiter in ",;\t|":
        width = max(map(len, csv.reader(sample, delimiter=delimiter)), default=0)
        if width > 1:
            layouts += (_Layout(delimiter, column) for column in range(min(width, 256)))

    def score(layout: _Layout) -> Fitness:
        cells = [cell for cell, _ in layout.cells(sample)]
        return fitness(cells[0] if cells else "", cells, exists)

    return max(layouts, key=score) if len(layouts) > 1 else layouts[0]


def _is_path(name: str) -> bool:
    return kind_of(name) is not Kind.OTHER or _PATH_LIKE.search(name) is not None


def rows_of(
    records: Iterable[Record], exists: Callable[[str], bool], skip_row: Callable[[str], None]
) -> Iterator[Row]:
    """A record that names nothing goes to `skip_row`."""
    records = iter(records)
    sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        return
    column = _path_column(sample, exists)
    for record in chain(sample, records):
        name = record.pop(column, None)
        if isinstance(name, str) and name.strip():
            yield Row(name, encode_columns(record))
        else:
            skip_row(encode_columns(record))


def jsonl_rows(
    file: IO[str], exists: Callable[[str], bool], skip_row: Callable[[str], None]
) -> Iterator[Row]:
    """A line may be just a name, as a string. Bad lines are an error once the rest are read."""
    bad: list[int] = []

    def records() -> Iterator[Record]:
        for number, line in enumerate(file, 1):
            try:
                value = json.loads(line)
            except (ValueError, RecursionError):
                value = None
            if isinstance(value, dict | str):
                yield {"path": value} if isinstance(value, str) else value
            elif line.strip():
                bad.append(number)

    yield from rows_of(records(), exists, skip_row)
    if bad:
        more = f" (and {len(bad) - 1:,} more)" if len(bad) > 1 else ""
        raise ListError(f"line {bad[0]:,}{more} is not a JSON object, and was not read")


def parquet_records(file: IO[bytes]) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    with ExitStack() as stack:
        if not file.seekable():  # its index is at its end
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        try:
            for batch in parquet.ParquetFile(file).iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.to_pylist()
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise ListError(f"not a Parquet file that can be read: {error}") from None


def _path_column(sample: list[Record], exists: Callable[[str], bool]) -> str:
    names = list(dict.fromkeys(chain.from_iterable(sample)))
    cells = {n: [v for record in sample if isinstance(v := record.get(n), str)] for n in names}
    if cells.get("path"):
        return "path"
    scores = {name: fitness(name, cells[name], exists) for name in names}
    best = max(names, key=scores.__getitem__, default="")
    if not best or not scores[best].is_plausible:
        raise no_path_column(names)
    return best
