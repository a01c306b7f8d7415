"""A document's checkpoints for a reader that wants a few pages, and decodes only those."""

from collections import defaultdict
from functools import reduce

import msgspec
from msgspec import Struct

from pagemill.document import Page, PageStatus
from pagemill.workspace import segments
from pagemill.workspace.checkpoints import best_of, read_segments
from pagemill.workspace.ledger import Result
from pagemill.workspace.store import Store


class _Repairs(Struct, frozen=True, gc=False):
    repairs: tuple[msgspec.Raw, ...] = ()


class _Head(Struct, frozen=True, gc=False):
    page: int
    recipe: str
    status: PageStatus
    content: _Repairs = _Repairs()


class PageIndex:
    def __init__(self, store: Store, result: Result, *, finished: bool) -> None:
        self._records: dict[str, dict[int, list[memoryview]]] = defaultdict(dict)  # by recipe
        heads: dict[tuple[str, int], _Head] = {}
        decode = msgspec.json.Decoder(_Head).decode
        found = read_segments(store, result.content, finished=finished)
        while found:
            for record in segments.records(found.popitem()[1]):
                head = decode(record)
                heads[head.recipe, head.page] = head
                self._records[head.recipe].setdefault(head.page, []).append(record)

        self.statuses: dict[int, PageStatus] = {}  # of the finished pages, in their order
        self.repaired: list[int] = []
        self._recipes: dict[int, str] = {}
        for number in result.numbers:
            recipe = next((key for key in result.recipes if (key, number) in heads), None)
            if recipe is None:
                continue
            self._recipes[number] = recipe
            head = heads[recipe, number]
            status, is_repaired = head.status, bool(head.content.repairs)
            if len(self._records[recipe][number]) > 1:
                page = self.page(number)
                status, is_repaired = page.status, bool(page.reading.repairs)
            self.statuses[number] = status
            if is_repaired:
                self.repaired.append(number)

    def page(self, number: int) -> Page:
        return self._decoded(self._recipes[number], number)

    def under_other_recipes(self, number: int) -> list[Page]:
        return [
            self._decoded(recipe, number)
            for recipe, pages in self._records.items()
            if number in pages and recipe != self._recipes[number]
        ]

    def _decoded(self, recipe: str, number: int) -> Page:
        records = self._records[recipe][number]
        return reduce(best_of, (msgspec.json.decode(record, type=Page) for record in records))
