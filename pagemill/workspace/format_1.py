"""Reads the checkpoints of workspace format 1, which hold a page's text instead of its blocks."""

from itertools import groupby

from msgspec import Struct, field
from msgspec.structs import replace

from pagemill.document import Block, Page, Reading, parse_blocks


class _TextReading(Struct):
    text: str = ""
    engine: str | None = None
    rotation: int = 0
    language: str | None = None
    is_table: bool = False
    is_diagram: bool = False
    margins: list[str] = []
    edges: list[tuple[str, float]] = []  # the Markdown and the `edge_y` of some of its blocks


class StoredPage(Page, kw_only=True):
    """A checkpoint in any format."""

    text_reading: _TextReading | None = field(name="reading", default=None)

    def migrated(self) -> Page:
        page = Page(**{name: getattr(self, name) for name in Page.__struct_fields__})
        if old := self.text_reading:
            page.reading = Reading(
                blocks=_blocks(old),
                margin_blocks=[Block("margin", text) for text in old.margins],
                engine=old.engine,
                rotation=old.rotation,
                language=old.language,
                is_table=old.is_table,
                is_diagram=old.is_diagram,
            )
        return page


def _blocks(old: _TextReading) -> list[Block]:
    """An edge at the top stands for the first passage that equals it, one at the foot the last."""
    passages = old.text.split("\n\n")
    edges: dict[int, float] = {}
    for text, y in old.edges:
        places = [at for at, passage in enumerate(passages) if passage == text and at not in edges]
        if places:
            edges[places[0 if y < 0.5 else -1]] = y
    blocks = []
    for edge, places_of_run in groupby(
        range(len(passages)), lambda at: at if at in edges else None
    ):
        parsed = parse_blocks("\n\n".join(passages[at] for at in places_of_run))
        blocks += parsed if edge is None else [replace(b, edge_y=edges[edge]) for b in parsed]
    return blocks
