"""Lists of inputs: one to a line, or in one column of a table.

A comma or a quote can as well belong to a file's name, so the layout is chosen by trial: the
one under which the first rows name the most files that exist.
"""

import csv
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice, zip_longest
from typing import IO, NamedTuple

from pagemill.sources.columns import encode_columns
from pagemill.sources.kinds import Kind, is_on_the_web, kind_of

SAMPLE_ROWS = 30
LONGEST_LINE = 1 << 17

_PADDING = " \t\r\n\x0b\x0c\x1a\xa0\u200b\u200e\u200f\u202a\u202c\u202f\u3000\ufeff"
_END = "\0"  # a sentinel row, to detect a quote that is never closed
_REMARK = re.compile(r"#|```|(?:grand |sub)?total:?$", re.IGNORECASE)
_HEADER = re.compile(r"\b(?:path|file|filename|name|url|source|location|pdf)s?\b", re.IGNORECASE)
_QUOTES = ('""', "''", "“”", "‘’")
_PATH_LIKE = re.compile(r"^(?:[a-zA-Z][\w+.-]*://|[~.]*/|[A-Za-z]:\\)|^\S*[/\\*]\S*$")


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
    files = [cell for cell in cells if kind_of(tidy(cell)) is not Kind.OTHER]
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
