"""A portfolio's documents as sources. Only opening a PDF shows that it is a portfolio."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from msgspec.structs import replace

from pagemill.pdf.handle import Contents
from pagemill.sources.source import COVER_SHEET, DOCUMENTS, Source, kind_of, numbered

NO_DOCUMENTS = "the PDF is a portfolio that holds no PDF, image or Office file"
DEEPEST = 4  # portfolios within portfolios
_FOLDER_ID = re.compile(r"^<\d+>")  # Acrobat puts it before the name of a file in a folder


def documents_of(portfolio: Source, contents: Contents) -> list[Source]:
    """Only the first records the portfolio's other files, which may be thousands."""
    names = _names(contents)
    holder = replace(portfolio, attachments=other_files(contents))
    wanted = [
        (index, name, file.size)
        for index, (name, file) in enumerate(zip(names, contents.attachments, strict=True))
        if kind_of(name) in DOCUMENTS
    ]
    if wanted and contents.has_own_pages:
        wanted.insert(0, (COVER_SHEET, "cover sheet", portfolio.size))
    seen = Counter[str]()
    documents = []
    for index, name, size in wanted:
        suffix = f"::{numbered(name, seen)}"
        location, shown = portfolio.location + suffix, portfolio.name + suffix
        document = Source(location, shown, portfolio.stamp, size, offset=index, portfolio=holder)
        documents.append(replace(document, columns=portfolio.columns))
        holder = replace(portfolio, attachments=())
    return documents


def other_files(contents: Contents) -> tuple[str, ...]:
    return tuple(name for name in _names(contents) if kind_of(name) not in DOCUMENTS)


def _names(contents: Contents) -> list[str]:
    return [_FOLDER_ID.sub("", file.name) for file in contents.attachments]


def depth_of(source: Source) -> int:
    return 1 + depth_of(source.portfolio) if source.portfolio else 0


def with_documents(
    found: Iterable[Source], known: Iterable[Source], unopened: Container[str]
) -> Iterator[Source]:
    """Puts its `known` documents in the place of each portfolio that has not changed.

    The locations in `unopened` have entries of their own, so their documents may not all be known.
    """
    inside: dict[tuple[str, str, int], list[Source]] = defaultdict(list)
    for source in known:
        if source.portfolio:
            inside[_version(source.outermost)].append(source)
    for source in found:
        is_opened = not source.problem and source.location not in unopened
        documents = inside.get(_version(source)) if is_opened else None
        if documents:
            for each in documents:
                yield replace(each, stamp=source.stamp, problem="", columns=source.columns)
        else:
            yield source


def _version(source: Source) -> tuple[str, str, int]:
    return source.location, source.stamp, source.offset
