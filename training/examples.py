"""Typesets random pages, reads them as Pagemill does, and labels each phrase from its colour."""

import ctypes
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image, ImageFilter

from pagemill.document.geometry import Word
from pagemill.layout.analysis import page_lines, turned_lines
from pagemill.layout.tables.phrases import Indices, Phrases, describe, split_phrases
from pagemill.ocr.scan import read_sheet
from pagemill.pdf.sheet import Sheet
from pagemill.pdf.textlayer import TextLayer
from training import chromium, libreoffice, tex
from training.markup import Truth, color_texts
from training.pages import random_page

TYPESETTERS = {"html": chromium, "odf": libreoffice, "tex": tex}
_SCAN_DPI = 130

Known = dict[int, Truth | None]  # by a word's `order`


class Example(NamedTuple):
    phrases: Phrases
    truths: Indices  # a `Truth` for each phrase
    typesetter: str


def typeset(typesetter: str, seed: int, count: int, pdf: Path) -> dict[str, Truth]:
    program = TYPESETTERS[typesetter]
    pages = [
        random_page(f"{typesetter} {seed} {at}", typesetter, program.WIDTH) for at in range(count)
    ]
    truths = color_texts(pages)
    program.typeset(pages, pdf)
    return truths


def read_examples(
    pdf: Path, truths: dict[str, Truth], typesetter: str, scans: int
) -> Iterator[Example]:
    """The first few pages are also printed, scanned and read by OCR."""
    for at, page in enumerate(pdfium.PdfDocument(pdf)):
        sheet, known = labelled_sheet(page, truths)
        if not (example := _example(sheet, known, typesetter)):
            continue
        yield example
        if at < scans and not sheet.turned:
            scan = read_sheet(_scanned(page, Random(f"{pdf.name} {at}")), []).sheet
            scale = sheet.width / scan.width
            known = {x.order: known[_nearest(x, scale, sheet.words).order] for x in scan.words}
            if not (scan.rotation or scan.turned) and (
                example := _example(scan, known, typesetter)
            ):
                yield example


def labelled_sheet(page: pdfium.PdfPage, truths: dict[str, Truth]) -> tuple[Sheet, Known]:
    layer = TextLayer(page)
    sheet = layer.corrected_sheet({}, [])
    words = [word for own in (sheet.words, *sheet.turned.values()) for word in own]
    known = {word.order: truths.get(_color(layer, word.order)) for word in words}
    layer.close()
    return sheet, known


def _color(layer: TextLayer, index: int) -> str:
    channels = [ctypes.c_uint() for _ in range(4)]
    raw.FPDFText_GetFillColor(layer.glyph_table.textpage, index, *channels)
    return bytes(channel.value for channel in channels[:3]).hex()


def _scanned(page: pdfium.PdfPage, chance: Random) -> Image.Image:
    image = page.render(_SCAN_DPI / 72, grayscale=True).to_pil()
    image = image.rotate(chance.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor=255)
    image = image.filter(ImageFilter.GaussianBlur(chance.uniform(0, 0.7)))
    noise = np.random.default_rng(chance.getrandbits(32)).normal(
        -10, chance.uniform(0, 8), image.size[::-1]
    )
    return Image.fromarray(np.clip(np.asarray(image) + noise, 0, 255).astype(np.uint8))


def _nearest(word: Word, scale: float, words: list[Word]) -> Word:
    place = word.scaled(scale)
    return min(words, key=lambda other: place.distance(other) - place.shared_area(other))


def _example(sheet: Sheet, known: Known, typesetter: str) -> Example | None:
    """None if the typesetter made a mess of the page."""
    sheet, lines, rules, _ = page_lines(sheet)
    lines += [line for quarters in sheet.turned for line in turned_lines(sheet, quarters)]
    phrases = split_phrases(lines, rules)
    truths = []
    for phrase, _ in phrases:
        votes = Counter(truth for word in phrase.words if (truth := known.get(word.order)))
        if not votes:
            return None
        truths.append(votes.most_common(1)[0][0])
    if len(truths) < 4:
        return None
    described = describe(phrases, rules, is_scan=sheet.scanned)
    labels = _as_seen(np.array(truths))
    return None if _has_collisions(described, labels) else Example(described, labels, typesetter)


def _as_seen(truths: Indices) -> Indices:
    """Counts only the rows and columns in which text begins. Under two of either is no table."""
    for table in set(truths[:, 1].tolist()) - {-1}:
        own = truths[:, 1] == table
        for start in (2, 4):
            tracks = np.unique(truths[own, start])
            truths[own, start : start + 2] = np.searchsorted(tracks, truths[own, start : start + 2])
        if min(truths[own, 3].max(), truths[own, 5].max()) < 2:
            truths[own, 1:] = -1
    return truths


def _has_collisions(phrases: Phrases, truths: Indices) -> bool:
    boxes = phrases.boxes
    overlaps = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(
        boxes[:, None, :2], boxes[:, :2]
    )
    collide = (overlaps.min(axis=2) > 0.5 * phrases.sizes) & (truths[:, None] != truths).any(axis=2)
    return bool(collide.sum() > 6)
