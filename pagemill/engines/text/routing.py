"""Decides which pages with a sound text layer still need the model."""

import re
from collections.abc import Iterator

from pagemill.layout.analysis import lay_out
from pagemill.layout.tables.table import Table, is_number
from pagemill.pdf.textlayer import TextLayer

# What only typeset mathematics has, and what prose also has now and then.
_OPERATORS = re.compile("[∑∏∫∮∂∇√∈∉⊂⊆∪∩∀∃⊗⊕∞⌊⌈⟨‖⎛-⎳\uf8e5-\uf8fe\U0001d400-\U0001d7ff]")
_RELATIONS = re.compile("[=≤≥≈≠∝≡]")


def needs_model(layer: TextLayer) -> str:
    """Why the CPU engine would fall short on this page, or "" if the page is plain."""
    if layer.is_scan:
        return "a scan"
    if layer.image_share > 0.3 and len(layer.text) < 2500 * layer.image_share:
        return "much of the content is in images"
    if len(_OPERATORS.findall(layer.text)) >= 4:
        return "formulas"
    if layer.path_count > 5000:
        return "a complex drawing"
    sheet = layer.sheet
    mathematical = sum(len(word.text) for word in sheet.words if word.math)
    if mathematical >= 40 or (mathematical >= 12 and len(_RELATIONS.findall(layer.text)) >= 2):
        return "formulas"
    if len(sheet.drawings) > 150 and len(layer.text) < 1500:
        return "a complex drawing"
    for block in lay_out(sheet).blocks:
        if isinstance(block, Table) and any(_doubts(block)):
            return "a hard table"
    return ""


def _doubts(table: Table) -> Iterator[bool]:
    """Signs that the table's cells were guessed at."""
    height, width = table.shape
    body = [cell for cell in table.cells if cell.row >= table.header_rows and cell.lines]
    yield any(line.apart for cell in table.cells for line in cell.lines)
    yield sum(sum(is_number(line.text) for line in cell.lines) > 1 for cell in body) > 2
    if not table.ruled:
        yield table.header_rows > 1
        yield width > 2 and len(body) < 0.75 * (height - table.header_rows) * width
        yield width > 2 and 4 * sum(len(cell.lines) > 1 for cell in body) > len(body)
