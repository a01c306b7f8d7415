"""docling/: a DoclingDocument for each document, written without docling."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any

import msgspec

from pagemill.document import BoundingBox, Document
from pagemill.document.blocks import code_text
from pagemill.document.inline import Span, parse_html, parse_inline, spelled_out, to_text
from pagemill.document.parts import Part
from pagemill.document.table import Table
from pagemill.exporters.protocol import DocumentExporter
from pagemill.workspace.ledger import Result

if TYPE_CHECKING:
    from pagemill.exporters.originals import Original

Item = dict[str, Any]

# The first in which the runs of an inline group hold their own spaces. docling-core reads every
# version up to its own.
_SCHEMA_VERSION = "1.11.0"
_LABELS = {"heading": "section_header", "paragraph": "text"}  # other kinds have docling's names
# docling-core refuses a type that its Python does not know, as before 3.13 that of WebP.
_TYPES = {
    **dict.fromkeys((".jpg", ".jpeg"), "image/jpeg"),
    **dict.fromkeys((".tif", ".tiff"), "image/tiff"),
    ".png": "image/png",
    ".webp": "application/octet-stream",
}
_DESCRIPTION = re.compile(r"\s*\[Figure(?:: (.*))?\]\s*", re.DOTALL)
_NOWHERE = {"l": 0, "t": 0, "r": 0, "b": 0, "coord_origin": "BOTTOMLEFT"}
_IN_SHARES = (1, 1)  # the size of a page whose checkpoint has none


class DoclingExporter(DocumentExporter):
    version = "2"
    folder = "docling"

    def files(self, document: Document, original: "Original") -> Iterator[tuple[str, bytes]]:
        result = self.shard.entries[document.name].result
        assert result
        path = self.shard.path_for(document, self.folder, ".json")
        yield path, msgspec.json.encode(docling_document(document, result))


def docling_document(document: Document, result: Result) -> Item:
    tree = _Tree({page.number: page.size or _IN_SHARES for page in document.pages})
    parts = document.parts
    captions = _captions(parts)
    owned = set(captions.values())
    for index, part in enumerate(parts):
        if index not in owned:
            tree.add(part, parts[captions[index]] if index in captions else None)
    file = PurePosixPath(document.name.rpartition("::")[2])
    origin = {
        "mimetype": _TYPES.get(file.suffix.lower(), "application/pdf"),
        "binary_hash": 0 if result.is_adopted else int(result.content[-16:], 16),
        "filename": file.name,
    }
    return {
        "schema_name": "DoclingDocument",
        "version": _SCHEMA_VERSION,
        "name": file.stem,
        "origin": origin,
        "furniture": _root("furniture"),
        "body": tree.body,
        **tree.items,
        "pages": {
            number: {"size": {"width": width, "height": height}, "page_no": number}
            for number, (width, height) in tree.sizes.items()
        },
    }


def _captions(parts: Sequence[Part]) -> dict[int, int]:
    """For each figure or table that has one, the index of its caption."""
    captions: dict[int, int] = {}
    free = {at for at, part in enumerate(parts) if part.kind == "caption"}
    for index, part in enumerate(parts):
        beside = (at for at in (index - 1, index + 1) if at in free)
        if own := [at for at in beside if part.caption and parts[at].text == part.caption]:
            captions[index] = own[0]
            free.remove(own[0])
    return captions


def _root(name: str) -> Item:
    node = {"self_ref": f"#/{name}", "children": [], "content_layer": name}
    return node | {"name": "_root_", "label": "unspecified"}


class _Tree:
    """docling keeps its items in flat lists, and links them by JSON pointers."""

    def __init__(self, sizes: dict[int, tuple[float, float]]) -> None:
        self.sizes = sizes
        self.body = _root("body")
        self.items: dict[str, list[Item]] = {
            "groups": [],
            "texts": [],
            "pictures": [],
            "tables": [],
        }
        self._open_lists: list[tuple[int, Item, Item]] = []  # each one's level, group and last item

    def add(self, part: Part, caption: Part | None) -> None:
        if part.kind == "list_item":
            self._add_list_item(part)
            return
        self._open_lists = []
        if part.kind in ("table", "figure"):
            table = part.table
            item = self._add_table(part, table) if table else self._add_picture(part)
            if caption:
                own = self._add_text(item, caption, "caption", _spans(caption))
                item["captions"].append({"$ref": own["self_ref"]})
        elif part.kind == "margin":
            is_low = bool(part.places) and part.places[0].box.y0 > 0.5
            label = "page_footer" if is_low else "page_header"
            self._add_text(self.body, part, label, _spans(part), content_layer="furniture")
        else:
            item = self._add_text(self.body, part, _LABELS.get(part.kind, part.kind), _spans(part))
            if part.kind == "heading":
                item["level"] = part.level or 1

    def _add_list_item(self, part: Part) -> None:
        lists = self._open_lists
        while lists and lists[-1][0] > part.level:
            lists.pop()
        if lists and lists[-1][0] == part.level:
            group = lists.pop()[1]
        else:
            group = self._add("groups", lists[-1][2] if lists else self.body, "list", name="list")
        item = self._add_text(group, part, "list_item", _spans(part))
        marker = part.marker.strip().removeprefix("\\")
        item |= {"enumerated": any(map(str.isalnum, marker)), "marker": marker}
        lists.append((part.level, group, item))

    def _add_table(self, part: Part, table: Table) -> Item:
        cells = [
            {
                "text": cell.text,
                "row_span": cell.rows,
                "col_span": cell.columns,
                "start_row_offset_idx": cell.row,
                "end_row_offset_idx": cell.row + cell.rows,
                "start_col_offset_idx": cell.column,
                "end_col_offset_idx": cell.column + cell.columns,
                "column_header": cell.row < table.header_rows,
                "row_header": cell.is_header and cell.row >= table.header_rows,
            }
            for cell in table.cells
        ]
        data = {"table_cells": cells, "num_rows": table.height, "num_cols": table.width}
        if before := parse_html(table.before):
            self._add_text(self.body, part, "caption", before)
        item = self._add("tables", self.body, "table", data=data, captions=[])
        item["prov"] = self._provenance(part, "")
        for cell, own in zip(table.cells, cells, strict=True):
            if "<" in cell.html and not _is_plain(spans := parse_html(cell.html)):
                own["ref"] = {"$ref": self._add_runs(item, [], spans)["self_ref"]}
        if after := parse_html(table.after):
            self._add_text(self.body, part, "text", after)
        return item

    def _add_picture(self, part: Part) -> Item:
        picture = self._add("pictures", self.body, "picture", captions=[], annotations=[])
        picture["prov"] = self._provenance(part, "")
        marked = _DESCRIPTION.fullmatch(part.text)
        description = to_text(parse_inline((marked[1] or "") if marked else part.text))
        if part.start is not None and description:
            annotation = {"kind": "description", "text": description, "provenance": "pagemill"}
            picture["annotations"].append(annotation)
        for label in part.labels:
            self._add_text(picture, part, "text", [Span(label)])
        return picture

    def _add_text(
        self, parent: Item, part: Part, label: str, spans: Sequence[Span], **fields: object
    ) -> Item:
        """Formatted text is in an inline group, the only child of an item without text."""
        text = spans[0].text if label == "code" else to_text(spans)  # code keeps its indent
        provenance = self._provenance(part, text)
        item = self._add("texts", parent, label, prov=provenance, orig=text, text=text, **fields)
        if not _is_plain(spans):
            item["text"] = ""
            self._add_runs(item, provenance, spans)
        return item

    def _add_runs(self, parent: Item, provenance: list[Item], spans: Sequence[Span]) -> Item:
        """docling has a format for raised text too, but its Markdown and its chunks drop that."""
        layer = parent["content_layer"]
        group = self._add("groups", parent, "inline", name="group", content_layer=layer)
        for text, styles, link in spelled_out(spans):
            label = "code" if "code" in styles else "text"
            run = self._add("texts", group, label, orig=text, text=text, content_layer=layer)
            run["prov"] = [place | {"charspan": [0, len(text)]} for place in provenance]
            if formats := sorted(styles - {"code"}):
                run["formatting"] = dict.fromkeys(formats, True)
            if link:
                run["hyperlink"] = link
        return group

    def _add(self, collection: str, parent: Item, label: str, **fields: object) -> Item:
        items = self.items[collection]
        item: Item = {
            "self_ref": f"#/{collection}/{len(items)}",
            "parent": {"$ref": parent["self_ref"]},
            "children": [],
            "content_layer": "body",
            "label": label,
            **fields,
        }
        items.append(item)
        parent["children"].append({"$ref": item["self_ref"]})
        return item

    def _provenance(self, part: Part, text: str) -> list[Item]:
        """docling needs a box to give a page, so an unknown one is empty."""
        boxes = [(page, self._box(page, box)) for page, box in part.places]
        boxes += [(page, _NOWHERE) for page in set(part.pages).difference(dict(boxes))]
        boxes.sort(key=lambda placed: placed[0])
        return [{"page_no": page, "bbox": box, "charspan": [0, len(text)]} for page, box in boxes]

    def _box(self, page: int, box: BoundingBox) -> Item:
        width, height = self.sizes[page]
        edges = box.x0 * width, (1 - box.y0) * height, box.x1 * width, (1 - box.y1) * height
        return _NOWHERE | {name: round(edge, 4) for name, edge in zip("ltrb", edges, strict=True)}


def _spans(part: Part) -> list[Span]:
    if part.kind == "formula":
        return [Span(part.text.strip().removeprefix("\\[").removesuffix("\\]").strip())]
    if part.kind == "code":
        return [Span(code_text(part.text))]
    is_markdown = part.start is not None  # a margin that is not in the text is plain
    return parse_inline(part.text.strip()) if is_markdown else [Span(part.text)]


def _is_plain(spans: Sequence[Span]) -> bool:
    return not any(run.styles or run.link for run in spelled_out(spans))
