"""Decides which pages with a sound text layer still need the model."""

from pagemill.pdf.textlayer import TextLayer


def needs_model(layer: TextLayer) -> str:
    """Why the CPU engine would fall short on this page, or "" if the page is plain."""
    return "formulas" if sum(map(layer.text.count, "=∑∫√≤≥")) > 5 else ""
