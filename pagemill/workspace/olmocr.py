"""Reads a workspace that olmOCR made: its index of inputs, and its records as checkpoints."""

import csv
import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import Struct, field

from pagemill.config.recipe import ADOPTED
from pagemill.document import Page, PageStatus, Reading, parse_blocks
from pagemill.errors import WorkspaceError
from pagemill.workspace.store import Store

INDEX = "work_index_list.csv.zstd"
ORIGINALS = "olmocr"  # the folder to which adoption moves its files

_RESULTS = re.compile(r"results/output_[0-9a-f]{40}\.jsonl")
_REASONS = {
    "fallback": "olmOCR's model failed on it, and olmOCR used its text layer",
    "suspect": "olmOCR's model failed on some pages of this document, and this may be one",
}


class _Metadata(Struct):
    source: str = field(name="Source-File")
    input_tokens: int = field(name="total-input-tokens", default=0)
    output_tokens: int = field(name="total-output-tokens", default=0)
    fallbacks: int = field(name="total-fallback-pages", default=0)


class _Attributes(Struct):
    pdf_page_numbers: list[tuple[int, int, int]]
    # A model wrote these, as YAML: Norwegian ("no") comes out as false, for one.
    primary_language: list[Any] = []
    rotation_correction: list[Any] = []
    is_table: list[Any] = []
    is_diagram: list[Any] = []


class DolmaRecord(Struct):
    text: str
    metadata: _Metadata
    attributes: _Attributes
    added: str = ""


@dataclass(frozen=True)
class Finished:
    """A document that olmOCR converted."""

    name: str
    content: str  # stands in for the file's hash, which would mean fetching every file
    date: str
    pages: list[Page]


def is_olmocr_workspace(store: Store) -> bool:
    return INDEX in store.list("") or bool(result_files(store))


def result_files(store: Store) -> list[str]:
    return list(filter(is_result_file, (f"results/{name}" for name in store.list("results"))))


def is_result_file(path: str) -> bool:
    return _RESULTS.fullmatch(path) is not None


def set_aside(store: Store, path: str, data: bytes) -> None:
    """Keeps a file of olmOCR's, beside any earlier one of its name."""
    target = f"{ORIGINALS}/{path}"
    if store.read(target) not in (None, data):
        target = f"{ORIGINALS}/{hashlib.sha256(data).hexdigest()[:8]}/{path}"
    store.write(target, data)


def original_path(aside: str) -> str:
    return re.sub(f"^{ORIGINALS}/(?:[0-9a-f]{{8}}/)?", "", aside)


def dolma_lines(results: bytes) -> Iterator[tuple[bytes, DolmaRecord | None]]:
    """Each line with its record, or with None if it is torn or damaged."""
    for line in filter(bytes.strip, io.BytesIO(results)):
        record = None
        with suppress(msgspec.MsgspecError, ValueError):
            record = msgspec.json.decode(line, type=DolmaRecord)
        yield line, record


def work_items(store: Store, index: bytes | None) -> dict[str, list[str]]:
    """The index: each work item's hash, with its paths."""
    if not index:
        return {}
    import pyarrow as pa

    try:
        text = pa.CompressedInputStream(pa.BufferReader(index), "zstd").read().decode()
        return {row[0]: row[1:] for row in csv.reader(io.StringIO(text, newline="")) if row}
    except (OSError, ValueError, csv.Error) as error:
        raise WorkspaceError(
            f"olmOCR's index {store.locate(INDEX)} is damaged ({error}). Restore it, or move it "
            "away and name the inputs with --pdfs: the finished documents are still adopted."
        ) from None


def finished(results: bytes) -> Iterator[Finished | None]:
    """The documents of one results file, with None for each line that is torn or damaged."""
    for line, record in dolma_lines(results):
        content = f"{hashlib.sha256(line.strip()).hexdigest()[:40]}-olmocr"
        document = None
        with suppress(ValueError):
            if record:
                document = Finished(record.metadata.source, content, record.added, _pages(record))
        yield document


def _pages(record: DolmaRecord) -> list[Page]:
    texts = _page_texts(record.text, record.attributes.pdf_page_numbers)
    readings = [_reading(record.attributes, index, text) for index, text in enumerate(texts)]
    statuses = _statuses(record, readings)
    # A record has only the document's totals.
    read = [index for index, status in enumerate(statuses) if status != "fallback"] or [0]
    inputs = _shares(record.metadata.input_tokens, read)
    outputs = _shares(record.metadata.output_tokens, read)
    pages = []
    for index, (reading, status) in enumerate(zip(readings, statuses, strict=True)):
        reading.engine = "text" if status == "fallback" else "vlm"
        pages.append(
            Page(
                number=index + 1,
                recipe=ADOPTED,
                status=status,
                reading=reading,
                reason=_REASONS.get(status, ""),
                input_tokens=inputs.get(index, 0),
                output_tokens=outputs.get(index, 0),
            )
        )
    return pages


def _page_texts(text: str, spans: list[tuple[int, int, int]]) -> list[str]:
    """Pages that assemble to exactly this text."""
    if not spans or [span[2] for span in spans] != list(range(1, len(spans) + 1)):
        raise ValueError("pages are missing")
    cuts = [0, *(span[1] for span in spans[:-1]), len(text)]
    *pieces, last = (text[start:end] for start, end in pairwise(cuts))
    if cuts != sorted(cuts) or any(piece and piece[-1] != "\n" for piece in pieces):
        raise ValueError("the spans do not fit the text")
    texts, loose = [], ""
    for piece in pieces:
        if len(piece) > 1:
            texts.append(loose + piece[:-1])
            loose = ""
        else:  # an empty page has no newline of its own here, so the next page takes it
            texts.append("")
            loose += piece
    return [*texts, loose + last]


def _reading(attributes: _Attributes, index: int, text: str) -> Reading:
    def of(values: list[Any]) -> Any:
        return values[index] if index < len(values) else None

    language, rotation = of(attributes.primary_language), of(attributes.rotation_correction)
    return Reading(
        blocks=parse_blocks(text),
        language=None if language is None else "no" if language is False else str(language),
        rotation=int(rotation) if rotation in (90, 180, 270) else 0,
        is_table=bool(of(attributes.is_table)),
        is_diagram=bool(of(attributes.is_diagram)),
    )


def _statuses(record: DolmaRecord, readings: list[Reading]) -> list[PageStatus]:
    """A record counts its fallback pages without naming them, but they never have a language."""
    statuses: list[PageStatus] = ["ok" if page.text else "blank" for page in readings]
    if not (count := record.metadata.fallbacks):
        return statuses
    spans = record.attributes.pdf_page_numbers
    bare = [
        index
        for index, page in enumerate(readings)
        if page.language is None and not (page.is_table or page.is_diagram or page.rotation)
    ]
    # A page that the model found blank takes no room in the text. A fallback page always does,
    # unless it is the last.
    likely = [index for index in bare if spans[index][1] > spans[index][0]]
    if len(likely) < count:
        likely = [i for i in bare if spans[i][1] > spans[i][0] or i == len(spans) - 1]
    for index in likely:
        statuses[index] = "fallback" if len(likely) <= count else "suspect"
    return statuses


def _shares(total: int, pages: list[int]) -> dict[int, int]:
    each, rest = divmod(total, len(pages))
    return {page: each + (place < rest) for place, page in enumerate(pages)}
