"""OCR of one spot on a page: a word, a number or a short line."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from pagemill.document import BoundingBox
from pagemill.document.geometry import Rect, turn
from pagemill.ocr.recognizer import Letter, recognize
from pagemill.pdf.separations import Separations
from pagemill.pdf.textlayer import TextLayer

_TEXT_HEIGHT = 38  # pixels, which with the margins make the height that the model takes
MARGIN = 0.14  # of the text's height
_LONGEST = 4000  # pixels


class SpotReading(NamedTuple):
    text: str
    confidence: float  # from 0 to 1


def read_spot(layer: TextLayer, box: BoundingBox, rotation: int = 0) -> SpotReading:
    """What OCR sees in a box that holds one line, at about 3 ms a letter.

    `rotation` is the counter-clockwise turn, in degrees, that sets the displayed page upright.
    """
    page, shown = Separations(layer.page), layer.page.get_rotation()
    x0, y0, x1, y1 = turn(box, -shown // 90, 1, 1)
    rect = x0 * page.width, y0 * page.height, x1 * page.width, y1 * page.height
    letters = read_rect(page, rect, (shown - rotation) // 90)
    confidence = fmean([letter.confidence for letter in letters if letter.text != " "] or [0])
    return SpotReading("".join(letter.text for letter in letters).strip(), confidence)


def read_rect(page: Separations, rect: Rect, quarters: int) -> list[Letter]:
    """Reads a line that so many clockwise quarter turns set upright."""
    x0, y0, x1, y1 = rect
    length, height = (y1 - y0, x1 - x0) if quarters % 2 else (x1 - x0, y1 - y0)
    height = max(height, 1)
    margin = MARGIN * height
    scale = min(_TEXT_HEIGHT / height, _LONGEST / max(length, 1))
    image = page.render((x0 - margin, y0 - margin, x1 + margin, y1 + margin), scale)
    return recognize(np.ascontiguousarray(np.rot90(image, -quarters)))
