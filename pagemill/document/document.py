"""A document: its pages after the passes that look across them, and where each is in its text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from msgspec.structs import replace

from pagemill.document.margins import move_running_margins
from pagemill.document.page import Page, Reading
from pagemill.document.repetition import settle_margins


def _move_running_margins(pages: Sequence[Page], *, keep_margins: bool) -> list[Reading]:
    return move_running_margins([page.reading for page in pages], keep_margins=keep_margins)


# Each version of the assembly, and its passes. A document keeps its version until the user asks
# for the latest, so whatever changes the text needs a new row here, and the old rows stay.
_PASSES = {1: (_move_running_margins,), 2: (settle_margins,)}
ASSEMBLY_VERSION = max(_PASSES)


@dataclass(frozen=True)
class Document:
    name: str  # as in the `source` column
    pages: Sequence[Page]
    verbatim: bool = False  # another tool wrote its text, which stays exactly as it was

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
        for apply in _PASSES[min(version, ASSEMBLY_VERSION)]:
            pairs = zip(pages, apply(pages, keep_margins=keep_margins), strict=True)
            pages = [replace(page, reading=reading) for page, reading in pairs]
        return cls(name, pages, verbatim)

    @cached_property
    def text(self) -> str:
        """Its Markdown."""
        return "".join(self._page_texts)

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each page's place in the text, its newline included."""
        return list(pairwise(accumulate(map(len, self._page_texts), initial=0)))

    @cached_property
    def _page_texts(self) -> list[str]:
        texts = [page.reading.text for page in self.pages]
        return [*map(self._with_page_break, texts[:-1]), *texts[-1:]]

    def _with_page_break(self, text: str) -> str:
        """In Markdown, HTML runs on until a blank line, and would swallow the next page's start."""
        ends_in_html = text.endswith("</table>") and not self.verbatim
        return text and text + ("\n\n" if ends_in_html else "\n")
