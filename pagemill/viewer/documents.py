"""A document's pages, put together as for its Markdown, but only around the page that is shown."""

from bisect import bisect_left

from pagemill.document import Page
from pagemill.report.findings import FLAGS
from pagemill.viewer.catalog import PageKind
from pagemill.workspace.ledger import Entry, Result
from pagemill.workspace.page_index import PageIndex
from pagemill.workspace.store import Store

_STRETCH = 200  # pages that are assembled at once
_CONTEXT = 8  # more on either side, which tell a running header from text


def result_of(entry: Entry) -> Result | None:
    """A document that is being redone shows its earlier text, as its Markdown does."""
    return entry.result or entry.started


class ViewedDocument:
    """It owns the index of a document's checkpoints, and the last stretch that it assembled."""

    def __init__(self, store: Store, name: str, result: Result, *, finished: bool) -> None:
        self.name, self.result, self.numbers = name, result, result.numbers
        self.index = PageIndex(store, result, finished=finished)
        self._assembled: dict[int, Page] = {}

    def pages_that_are(self, kind: PageKind) -> list[int]:
        if kind == "repaired":
            return self.index.repaired
        return [number for number, status in self.index.statuses.items() if status in FLAGS]

    def page(self, number: int) -> Page | None:
        """None if it has no checkpoint."""
        if number not in self.index.statuses:
            return None
        assembled = self._assembled  # another thread may replace it
        if number not in assembled:
            self._assembled = assembled = self._assemble_around(number)
        return assembled[number]

    def _assemble_around(self, number: int) -> dict[int, Page]:
        finished = list(self.index.statuses)
        start = bisect_left(finished, number) // _STRETCH * _STRETCH
        stretch = set(finished[start : start + _STRETCH])
        around = finished[max(start - _CONTEXT, 0) : start + _STRETCH + _CONTEXT]
        document = self.result.assemble(self.name, [self.index.page(each) for each in around])
        return {page.number: page for page in document.pages if page.number in stretch}
