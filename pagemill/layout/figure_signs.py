"""Whether a page may have a figure, told at a small part of the cost of its layout."""

import re
from itertools import groupby, pairwise

from pagemill.document.geometry import Box
from pagemill.layout.charts import bar_sets
from pagemill.layout.figure_text import opens_figure_caption
from pagemill.pdf.textlayer import TextLayer
from pagemill.pdf.textmarks import SMALL

_FEW_SHAPES = 4
_LEAST_STEPS = 3
_NUMBER = re.compile(r"[-−–]?\d[\d,]*(?:\.\d+)?")


def may_have_figure(layer: TextLayer) -> bool:
    """Rules and icons make none. Boxes mostly shade a table, so they need one more sign."""
    images, drawings, fills = layer.shapes
    has_large = any(min(shape.width, shape.height) > SMALL for shape in images + drawings)
    if has_large or max(len(images), len(drawings)) >= _FEW_SHAPES:
        return True
    if len(fills) < _FEW_SHAPES:
        return False
    has_caption = any(map(opens_figure_caption, layer.text.splitlines()))
    return has_caption or _has_bars(fills) or _has_scale(layer.text)


def _has_bars(fills: list[Box]) -> bool:
    """On any of the four bases, as the page's text may run any way."""
    inverted = [Box(-fill.x1, -fill.y1, -fill.x0, -fill.y0) for fill in fills]
    return any(bar_sets(fills)) or any(bar_sets(inverted))


def _has_scale(text: str) -> bool:
    """Whether some numbers follow each other in equal steps."""
    values = [float(re.sub("[−–]", "-", n).replace(",", "")) for n in _NUMBER.findall(text)]
    steps = (round(b - a, 6) for a, b in pairwise(values))
    return any(step and len(list(run)) >= _LEAST_STEPS for step, run in groupby(steps))
