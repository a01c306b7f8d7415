"""blocks.parquet: a row for each heading, paragraph, table and so on, with its place."""

from collections.abc import Iterator
from typing import Any

from pagemill.document import BoundingBox, Document
from pagemill.document.frames import Record, boxes_of, boxes_type
from pagemill.exporters.figures import find_crops
from pagemill.exporters.parquet_parts import PartsExporter
from pagemill.workspace.ledger import Entry


class BlocksExporter(PartsExporter):
    version = "2"
    folder = "blocks.parquet"

    @property
    def stamp(self) -> str:
        return self.version + "+figures" * self._has_figures

    @staticmethod
    def schema() -> Any:
        import pyarrow as pa

        text, count = pa.string(), pa.int64()
        return pa.schema(
            {
                "source": text,
                "page": count,
                "kind": text,
                "level": count,
                "text": text,
                "start": count,
                "end": count,
                "section": pa.list_(text),
                **dict.fromkeys(BoundingBox._fields, pa.float64()),
                "pages": pa.list_(count),
                "boxes": boxes_type(),
                "caption": text,
                "figure": text,
            }
        )

    def records(self, document: Document) -> Iterator[Record]:
        entry = self.shard.entries[document.name]
        return block_records(document, entry, has_figures=self._has_figures)

    @property
    def _has_figures(self) -> bool:
        return "figures" in self.shard.settings.export


def block_records(document: Document, entry: Entry, *, has_figures: bool) -> Iterator[Record]:
    crops = find_crops(document, entry) if has_figures else {}
    for index, part in enumerate(document.parts):
        on_first_page = [box for page, box in part.places if page == part.pages[0]]
        yield {
            "source": document.name,
            "page": part.pages[0],
            "kind": part.kind,
            "level": part.level or None,
            "text": part.text,
            "start": part.start,
            "end": part.end,
            "section": part.section,
            **(BoundingBox.around(on_first_page)._asdict() if on_first_page else {}),
            "pages": part.pages,
            "boxes": boxes_of(part.places),
            "caption": part.caption or None,
            "figure": crops[index].path if index in crops else None,
        }
