"""The viewer's HTML pages, and the addresses in them."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import get_args
from urllib.parse import urlencode

from aiohttp import web

from pagemill.report.findings import FLAGS
from pagemill.report.templating import new_environment
from pagemill.viewer.catalog import ViewedDocument, id_of, language_of, result_of
from pagemill.viewer.page_view import BlockView
from pagemill.viewer.pictures import SIDES
from pagemill.workspace.ledger import DocumentStatus, Entry

DOCUMENTS = "/documents"
_MOST_TICKS = 200


class Renderer:
    def __init__(self, workspace: str, root: str) -> None:
        self.root = root  # what every address begins with
        environment = new_environment(Path(__file__).parent / "templates")
        environment.globals.update(
            workspace=workspace,
            statuses=(*get_args(DocumentStatus), "flagged", "repaired"),
            sides=SIDES,
            address_of=lambda *path, **query: root + address_of(*path, **query),
            list_address=lambda **query: root + DOCUMENTS + _query(query),
            language_of=language_of,
            result_of=result_of,
            ticks=_ticks,
            with_lists=_with_lists,
        )
        self._templates = {
            name.removesuffix(".jinja"): environment.get_template(name)
            for name in environment.list_templates(["jinja"])
        }

    def respond(self, template: str, *, code: int = 200, **values: object) -> web.Response:
        body = self._templates[template].render(values).encode(errors="replace")
        return web.Response(body=body, status=code, content_type="text/html", charset="utf-8")

    def redirect(self, entry: Entry, page: int | None, view: str | None) -> web.HTTPFound:
        return web.HTTPFound(self.root + address_of(entry, page, view=view))


def address_of(entry: Entry, *path: object, **query: object) -> str:
    parts = (str(part) for part in path if part is not None)
    return "/".join([DOCUMENTS, id_of(entry), *parts]) + _query(query)


def _query(values: dict[str, object]) -> str:
    given = {name: value for name, value in values.items() if value}
    return f"?{urlencode(given, errors='replace')}" if given else ""


def _with_lists(blocks: Sequence[BlockView]) -> Iterator[tuple[bool, list[BlockView]]]:
    for is_list, group in groupby(blocks, lambda view: view.block.kind == "list_item"):
        yield is_list, list(group)


def _ticks(document: ViewedDocument) -> Iterator[tuple[range, int, str]]:
    """For the strip of pages: each stretch's places, its most notable page, and what that is."""
    numbers, statuses = document.numbers, document.index.statuses
    repaired = set(document.index.repaired)
    order = (*FLAGS, "repaired", "pending", "ok", "blank")

    def state(number: int) -> str:
        status = statuses.get(number, "pending")
        return "repaired" if status == "ok" and number in repaired else status

    step = -(-len(numbers) // _MOST_TICKS)
    for start in range(0, len(numbers), step):
        stretch = numbers[start : start + step]
        notable = min(stretch, key=lambda number: order.index(state(number)))
        yield range(start, start + len(stretch)), notable, state(notable)
