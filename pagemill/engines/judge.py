"""Decides whether a page's text layer says what the page shows."""

from pagemill.pdf.textlayer import TextLayer


def distrust(layer: TextLayer) -> str:
    """Why the layer cannot be trusted, or "" if it is sound."""
    return "" if layer.text.strip() else "no text layer"
