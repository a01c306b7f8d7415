"""A document: its pages after the passes that look across them, and where each is in its text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.document.frames import chunk_frame, table_frames
from pagemill.document.headings import settle_headings
from pagemill.document.joins import join_pages
from pagemill.document.margins import move_running_margins
from pagemill.document.page import Doubt, Page, Reading
from pagemill.document.parts import Part, find_parts
from pagemill.document.repetition import settle_margins
from pagemill.document.text import Join, WrittenPage, write_as_olmocr, write_pages

if TYPE_CHECKING:
    import pandas as pd


def _move_running_margins(pages: Sequence[Page], *, keep_margins: bool) -> list[Reading]:
    return move_running_margins([page.reading for page in pages], keep_margins=keep_margins)


# Each version of the assembly, and its passes. A document keeps its version until the user asks
# for the latest, so whatever changes the text needs a new row here, and the old rows stay.
_PASSES: dict[int, tuple[Callable[..., list[Reading]], ...]] = {
    1: (_move_running_margins,),
    2: (partial(settle_margins, version=2), settle_headings),
    3: (settle_margins, settle_headings),
}
ASSEMBLY_VERSION = max(_PASSES)
_JOINS_SINCE = 2  # the first version that joins pages, and parts the others by a blank line


@dataclass(frozen=True)
class Document:
    name: str  # as in the `source` column
    pages: Sequence[Page]
    verbatim: bool = False  # another tool wrote its text, which stays exactly as it was
    version: int = ASSEMBLY_VERSION
    joins: Mapping[int, Join] = field(default_factory=dict)  # by the later page's index

    @classmethod
    def assemble(
        cls,
        name: str,
        pages: Sequence[Page],
        *,
        version: int = ASSEMBLY_VERSION,
        keep_margins: bool = False,
        verbatim: bool = False,
    ) -> "Document":
        version = min(version, ASSEMBLY_VERSION)
        for apply in () if verbatim else _PASSES[version]:
            pairs = zip(pages, apply(pages, keep_margins=keep_margins), strict=True)
            pages = [replace(page, reading=reading) for page, reading in pairs]
        if verbatim or version < _JOINS_SINCE:
            return cls(name, pages, verbatim, version)
        pages, joins = join_pages(pages)
        return cls(name, pages, verbatim, version, joins)

    @cached_property
    def text(self) -> str:
        """Its Markdown."""
        return "".join(page.text + page.ending for page in self._written)

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each page's place in the text, with the white space that follows it."""
        lengths = (len(page.text) + len(page.ending) for page in self._written)
        return list(pairwise(accumulate(lengths, initial=0)))

    @property
    def page_texts(self) -> list[str]:
        """What each page's span holds, without that white space."""
        return [page.text for page in self._written]

    @cached_property
    def parts(self) -> list[Part]:
        """Its blocks in the order of the text, and then its margins."""
        return find_parts(self.pages, self._written, self.text)

    @property
    def doubts(self) -> list[tuple[int, Doubt]]:
        """Each reason to distrust its text, with the number of its page."""
        return [(page.number, doubt) for page in self.pages for doubt in page.doubts]

    def chunks(self, size: int | None = None) -> "pd.DataFrame":
        """A row per passage of at most `size` characters, as in chunks.parquet."""
        return chunk_frame(self, size)

    def tables(self) -> list["pd.DataFrame"]:
        """Each has its `pages`, `section` and `caption` in its `attrs`."""
        return table_frames(self)

    @cached_property
    def _written(self) -> list[WrittenPage]:
        if self.verbatim or self.version < _JOINS_SINCE:
            return write_as_olmocr(self.pages, verbatim=self.verbatim)
        return write_pages(self.pages, self.joins)
