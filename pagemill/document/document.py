"""A document: its pages after the passes that look across them, and where each is in its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pagemill.document.chunking import ChunkSize
from pagemill.document.frames import (
    CHUNKS,
    arrow_table,
    chunk_records,
    table_frame,
)
from pagemill.document.headings import settle_headings
from pagemill.document.joins import join_pages
from pagemill.document.kept import fit_page, join_between
from pagemill.document.page import Doubt, Page
from pagemill.document.parts import Join, Part, WrittenPage, find_parts, pin_doubts, write_pages
from pagemill.document.repetition import settle_margins

if TYPE_CHECKING:
    import pandas as pd


# Raise this with any change to the text that `assemble` makes of the same pages. The next run then
# keeps each finished document's text as it was, until `retry --outdated` assembles it anew.
ASSEMBLY_VERSION = 4


@dataclass(frozen=True)
class Document:
    name: str  # as in the `source` column
    pages: Sequence[Page]
    joins: Mapping[int, Join] = field(default_factory=dict)  # by the later page's index
    verbatim: bool = False  # another tool or release wrote its text, which stays exactly as it was

    @classmethod
    def assemble(
        cls, name: str, pages: Sequence[Page], *, keep_margins: bool = False, verbatim: bool = False
    ) -> "Document":
        """`verbatim` only puts a newline after each page that has text, as olmOCR does."""
        if verbatim:
            glues = ("\n" if page.reading.text and page is not pages[-1] else "" for page in pages)
            joins = {at: Join(glue, is_one_part=False) for at, glue in enumerate(glues, 1)}
            return cls(name, pages, joins, verbatim=True)
        pages = [pin_doubts(page) if page.doubts else page for page in pages]
        for settle in settle_margins, settle_headings:
            pairs = zip(pages, settle(pages, keep_margins=keep_margins), strict=True)
            pages = [replace(page, reading=reading) for page, reading in pairs]
        return cls(name, *join_pages(pages))

    def __repr__(self) -> str:
        return f"<Document {self.name!r}, pages: {len(self.pages)}, doubts: {len(self.doubts)}>"

    def with_text(self, texts: Sequence[str], stored: Sequence[Page]) -> "Document":
        """With these in its pages' spans. `stored` has the pages that it was assembled from."""
        pages, skips, cuts = [], [], []
        previous, following = ["", *texts], [*texts, ""]
        for at, text in enumerate(texts):
            before, after = (self.joins.get(index, Join("")) for index in (at, at + 1))
            page, skip, cut = self.pages[at], before.skip, after.cut
            if self._written[at].text != text.rstrip():
                page, skip, cut = fit_page(
                    stored[at], previous[at], text.rstrip(), following[at + 1]
                )
            pages.append(page)
            skips.append(skip)
            cuts.append(cut)
        seams = map(join_between, previous, following, [0, *cuts], [*skips, 0])
        return Document(self.name, pages, dict(enumerate(seams)), verbatim=True)

    @cached_property
    def text(self) -> str:
        """Its Markdown."""
        return "".join(self.span_texts)

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each page's place in the text, with the white space that follows it."""
        return list(pairwise(accumulate(map(len, self.span_texts), initial=0)))

    @property
    def span_texts(self) -> list[str]:
        return [page.text + page.ending for page in self._written]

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

    def chunks(self, size: int | None = None, *, tokenizer: str | None = None) -> "pd.DataFrame":
        """A row per passage of at most `size` characters or tokens, as in chunks.parquet."""
        records = chunk_records(self, ChunkSize.of(size, tokenizer))
        frame: pd.DataFrame = arrow_table(CHUNKS, records).to_pandas()
        return frame

    def tables(self, *, numeric: bool = False) -> list["pd.DataFrame"]:
        """Each has its `pages`, `section`, `caption` and `doubt` in its `attrs`.

        Cells are text. With `numeric`, those that can be only one number are that number.
        """
        tables = ((table, part) for part in self.parts if (table := part.table))
        return [table_frame(table, part, numeric=numeric) for table, part in tables]

    @cached_property
    def _written(self) -> list[WrittenPage]:
        return write_pages(self.pages, self.joins)
