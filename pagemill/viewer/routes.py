"""What each address under /documents answers. No address names a file."""

import asyncio
from bisect import bisect_left
from functools import lru_cache
from typing import cast, get_args

from aiohttp import web

from pagemill.common.concurrency import in_daemon_thread
from pagemill.errors import PagemillError
from pagemill.viewer.catalog import Catalog, LiveCatalog, PageKind, Query, ViewedDocument, result_of
from pagemill.viewer.differences import comparisons
from pagemill.viewer.page_view import view_of
from pagemill.viewer.pictures import SIDES, Pictures
from pagemill.viewer.rendering import DOCUMENTS, Renderer
from pagemill.workspace.ledger import Entry, Result
from pagemill.workspace.store import Store

_ROWS = 50
_MOST_OPEN = 3  # documents whose checkpoints are kept in memory


class Routes:
    def __init__(
        self, store: Store, catalog: LiveCatalog, pictures: Pictures, renderer: Renderer, turns: int
    ) -> None:
        self._store, self._catalog = store, catalog
        self._pictures, self._renderer = pictures, renderer
        self._turns = asyncio.Semaphore(turns)  # at the page processes
        # The run is part of the key, since a later one may have redone some pages.
        self._finished = lru_cache(_MOST_OPEN)(
            lambda name, result, _run: ViewedDocument(store, name, result, finished=True)
        )

    def table(self) -> list[web.RouteDef]:
        documents = self._renderer.root + DOCUMENTS
        document = documents + "/{id:[0-9a-f]+}"
        page = document + "/{page:[0-9]{1,9}}"
        return [
            web.get(documents, self._list),
            web.get(document, self._document),
            web.get(f"{document}/markdown", self._markdown),
            web.get(page, self._page),
            web.get(f"{page}/picture", self._picture),
            web.get(f"{page}/next/{{kind:{'|'.join(get_args(PageKind))}}}", self._next),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        catalog = await self._catalog.current()
        query = Query(*(request.query.get(name, "") for name in ("q", "status", "language")))
        matches = catalog.search(query)
        last_start = max(len(matches.entries) - 1, 0) // _ROWS * _ROWS
        start = min(_number(request, "start"), last_start)
        return self._renderer.respond(
            "list",
            catalog=catalog,
            query=query,
            matches=matches,
            start=start,
            step=_ROWS,
            rows=matches.entries[start : start + _ROWS],
        )

    async def _document(self, request: web.Request) -> web.Response:
        """Leads to the page that was typed or the nearest, or says why the document has none."""
        _, entry = await self._entry(request)
        result = result_of(entry)
        if not result or not (numbers := result.numbers):
            return self._renderer.respond("no_pages", entry=entry)
        at = min(bisect_left(numbers, _number(request, "page")), len(numbers) - 1)
        raise self._renderer.redirect(entry, numbers[at], request.query.get("view"))

    async def _page(self, request: web.Request) -> web.Response:
        catalog, entry = await self._entry(request)
        result, number = _page_of(entry, request)

        def respond() -> web.Response:
            document = self._open(entry, result)
            view = None
            if page := document.page(number):
                index = document.index
                others = comparisons(index.page(number), index.under_other_recipes(number))
                view = view_of(page, list(others))
            return self._renderer.respond(
                "page",
                places={
                    kind: catalog.place(kind, entry, document.pages_that_are(kind), number)
                    for kind in get_args(PageKind)
                },
                document=document,
                entry=entry,
                number=number,
                view=view,
                chosen=request.query.get("view", ""),
            )

        return await in_daemon_thread(respond)

    async def _next(self, request: web.Request) -> web.Response:
        """The next flagged or repaired page, here or in a later document. The last stays."""
        catalog, entry = await self._entry(request)
        kind, after = cast(PageKind, request.match_info["kind"]), int(request.match_info["page"])
        own = await self._pages_that_are(kind, entry)
        numbers = [number for number in own if number > after]
        if catalog.place(kind, entry, own, after).is_last:
            numbers = [after]
        elif not numbers:
            entry = catalog.next_with(kind, entry) or entry
            numbers = await self._pages_that_are(kind, entry)
        number = numbers[0] if numbers else None
        raise self._renderer.redirect(entry, number, request.query.get("view"))

    async def _picture(self, request: web.Request) -> web.Response:
        _, entry = await self._entry(request)
        result, number = _page_of(entry, request)
        rotation, wanted = _number(request, "turn") % 360, _number(request, "side")
        side = next((side for side in SIDES if side >= wanted), SIDES[-1])
        try:
            original = await self._pictures.original(entry, result)
            async with self._turns:
                if request.transport is None:  # its reader has turned the page already
                    return web.Response(status=204)
                picture = await self._pictures.render(original, number, rotation, side)
        except PagemillError as error:
            return web.Response(status=404, body=str(error).encode(errors="replace"))
        return web.Response(body=picture.webp, content_type="image/webp")

    async def _markdown(self, request: web.Request) -> web.Response:
        _, entry = await self._entry(request)
        root, name = self._store.local, entry.markdown
        leads_out = root and not (root / self._store.locate(name)).resolve().is_relative_to(root)
        data = None
        if entry.result and not leads_out:
            data = await in_daemon_thread(lambda: self._store.read(name))
        if data is None:
            raise web.HTTPNotFound(text="The workspace has no Markdown file for this document.")
        return web.Response(body=data, content_type="text/plain", charset="utf-8")

    async def _entry(self, request: web.Request) -> tuple[Catalog, Entry]:
        catalog = await self._catalog.current()
        if entry := catalog.by_id.get(request.match_info["id"]):
            return catalog, entry
        raise web.HTTPNotFound(text="This workspace has no such document.")

    async def _pages_that_are(self, kind: PageKind, entry: Entry) -> list[int]:
        if not (result := result_of(entry)):
            return []
        return await in_daemon_thread(lambda: self._open(entry, result).pages_that_are(kind))

    def _open(self, entry: Entry, result: Result) -> ViewedDocument:
        """A document that is being read has new pages each time."""
        if entry.result:
            return self._finished(entry.name, result, entry.run)
        return ViewedDocument(self._store, entry.name, result, finished=False)


def _page_of(entry: Entry, request: web.Request) -> tuple[Result, int]:
    result, number = result_of(entry), int(request.match_info["page"])
    if not result or number not in result.numbers:
        raise web.HTTPNotFound(text=f"This workspace has no page {number} of {entry.name}.")
    return result, number


def _number(request: web.Request, name: str) -> int:
    try:
        return max(int(request.query.get(name, "")), 0)
    except ValueError:
        return 0
