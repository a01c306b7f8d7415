"""Compares a model's answer with a sound text layer."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pagemill.pdf.textlayer import TextLayer


def witness(layer: TextLayer) -> str:
    """What the layer attests."""
    return layer.text


def discrepancy(witness: str, answer: str) -> str:
    """How the answer departs from the witness, or "" if they agree."""
    seen, said = (set(re.findall(r"\w{4,}", text.lower())) for text in (witness, answer))
    if len(seen - said) > 20 + len(seen) / 10:
        return "the answer omits text that the page has"
    if seen and len(said - seen) > 20 + len(said) / 10:
        return "the answer has text that the page lacks"
    return ""
