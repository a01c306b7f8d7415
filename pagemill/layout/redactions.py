"""Finds the bars that black out a page's text, and puts a word in the place of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import median

import numpy as np

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import REDACTED
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.sheet import Rule, Sheet

DARK, _CHARCOAL, _BLACK, _NO_HUE = 140, 100, 60, 10  # shades
_THINNEST = 7  # pixels: more than a letter's stroke or a rule, and less than a line of small print
_BLUR = 2  # pixels, around a scanned bar
_RIM = 0.03  # of the page
_SOLID = 0.85  # of its box
# In ems of the text around a bar.
_LINE_HEIGHTS = 0.5, 2.2
_SHORTEST = 1.2  # a bullet or a ticked box is less
_SHORTEST_OPENING = 2.5  # and so is the key of a legend
_LIKE_A_LINE = 0.9  # less may be a heavy rule
_REACH = 4  # beyond the text; further out, a bar is a banner or a shadow
_SPACE, _LEADING = 1.0, 1.0
_PHRASE = 3  # words
_STOPS = ".,;:!?)’"


@dataclass(slots=True, eq=False)
class Bar(Box):
    is_black: bool


def dark_areas(image: Pixels) -> Pixels:
    """1 where a grey image is dark throughout, as writing and rules are not."""
    probes = image[:: _THINNEST // 2, :: _THINNEST // 2] < DARK
    if not (probes[1:, 1:] & probes[1:, :-1] & probes[:-1, 1:] & probes[:-1, :-1]).any():
        return np.zeros(image.shape, np.uint8)  # as on most pages, at a tenth of the cost
    dark = (image < DARK).view(np.uint8)
    square = np.ones((_THINNEST, _THINNEST), np.uint8)
    return np.asarray(cv2.morphologyEx(dark, cv2.MORPH_OPEN, square), np.uint8)


def find_bars(image: Pixels) -> list[Bar]:
    """The solid, dark rectangles that lie level, in pixels. In colour, navy is not black."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image[..., :3], cv2.COLOR_RGB2GRAY)
    dark = dark_areas(np.asarray(grey, np.uint8))
    bars = []
    for box in _rectangles(dark) if dark.any() else ():
        core = box.grown(-box.height / 5, -box.height / 5)  # its corners may be round
        bars.append(Bar(*box.rect, _is_black(_inside(image, core)[::2, ::2])))
    return bars


def _is_black(shades: Pixels) -> bool:
    """Or charcoal, where colours show that it has no hue."""
    if shades.ndim == 2:
        return bool(np.percentile(shades, 85) < _BLACK)
    colour = np.percentile(shades[..., :3], 85, axis=(0, 1))
    return bool(colour.max() < (_CHARCOAL if np.ptp(colour) < _NO_HUE else _BLACK))


def may_be_redacted(image: Pixels) -> bool:
    """Whether a grey page has a long black bar, either way up, that is no shadow along its edge."""
    for turned in image, np.ascontiguousarray(np.rot90(image)):
        height, width = turned.shape
        inner = Box(_RIM * width, _RIM * height, (1 - _RIM) * width, (1 - _RIM) * height)
        shapes = [shape for shape, _ in _bare_shapes(turned) if inner.holds(shape)]
        for bar in find_bars(turned) if shapes else ():
            is_long = bar.width > _SHORTEST_OPENING * bar.height
            if bar.is_black and is_long and any(shape.holds(bar) for shape in shapes):
                return True
    return False


def without_bars(image: Pixels, thinnest: float) -> Pixels:
    """A grey image for OCR, which would take a bar's ends for brackets and letters."""
    cleared, paper = image.copy(), np.median(image[::8, ::8])
    for shape, area in _bare_shapes(image):
        if shape.height > thinnest and area > _SOLID * shape.area:
            # A bar's blurred end is even from top to foot, and a letter that touches it is not.
            ends = _inside(cleared, shape.grown(_BLUR, 0))
            ends[:] = np.minimum(ends + (paper - np.percentile(ends, 80, axis=0)).clip(0), paper)
            _inside(cleared, shape.grown(0, _BLUR))[:] = paper
    return cleared


def with_redactions(sheet: Sheet, image: Pixels, covered: Sequence[Box] = ()) -> Sheet:
    """`image` shows the whole sheet, and `covered` is where the file has text that is not seen."""
    unit = sheet.width / image.shape[1]
    bars = [Bar(*bar.scaled(unit).rect, bar.is_black) for bar in find_bars(image)]
    bars = [bar for bar in bars if not any(map(bar.holds, sheet.words))]
    if not bars:
        return sheet

    @cache
    def is_on_paper(word: Word) -> bool:
        return _is_paper(image, Box(*(edge / unit for edge in word.rect)))

    em = median([word.size for word in sheet.words] or [10])
    text = Box.around(sheet.words or bars)
    marks: dict[Bar, Word] = {}
    has_redaction = False
    stops: dict[Word, Word] = {}  # the punctuation that follows a bar, and the bar's word
    for bar in bars:
        near = [w for w in sheet.words if bar.y_overlap(w) > -_LEADING * em and is_on_paper(w)]
        line = [w for w in near if bar.y_overlap(w) > 0.5 * min(w.height, bar.height)]
        size = min(line, key=bar.gap).size if line else em
        is_one_line = bar.height < _LINE_HEIGHTS[1] * size
        if any(map(bar.holds, covered)):
            is_sure = is_possible = bar.is_black or is_one_line
        elif not bar.is_black or bar.height < _LINE_HEIGHTS[0] * size:
            continue
        else:
            is_in_text = _is_in_line(bar, line, size) or _is_in_column(bar, line, near, size)
            is_sure = (is_one_line and is_in_text) or _is_between(bar, near)
            is_possible = bar.width > _SHORTEST * size and bar.height > _LIKE_A_LINE * size
        has_redaction |= is_sure
        if is_sure or (is_possible and text.holds(bar, _REACH * em)):
            marks[bar] = _mark(bar, line if is_one_line else [], near or sheet.words, size)
            after = (w for w in line if w.x > bar.x and bar.gap(w) < 0.2 * size)
            stops |= {word: marks[bar] for word in after if word.text[0] in _STOPS}
    if not has_redaction:  # only beside one are the page's other black bars taken for more
        return sheet
    for stop, mark in stops.items():
        mark.x1 = stop.x0
    words = [replace(word, spaced=False) if word in stops else word for word in sheet.words]
    return _without(replace(sheet, words=[*words, *marks.values()]), [*marks])


def _bare_shapes(image: Pixels) -> Iterator[tuple[Box, float]]:
    """The level, dark shapes, with their areas, that have no light letters in or beside them."""
    contours, tree = cv2.findContours(dark_areas(image), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for contour, (_, _, hole, outer) in zip(contours, tree[0] if contours else (), strict=True):
        x, y, width, height = cv2.boundingRect(contour)
        sides = (Box(at, y, at + height, y + height) for at in (x - height, x + width))
        if height < width and hole == outer == -1 and all(_is_paper(image, x) for x in sides):
            yield Box(x, y, x + width, y + height), cv2.contourArea(contour)


def _rectangles(dark: Pixels) -> Iterator[Box]:
    """The bars of neighbouring lines may touch, so a shape is cut wherever its width jumps."""
    for contour in cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        shape = np.zeros((height, width), np.uint8)
        cv2.drawContours(shape, [contour], 0, (1,), cv2.FILLED, offset=(-left, -top))
        shape &= dark[top : top + height, left : left + width]
        shape[1:][(shape[1:] ^ shape[:-1]).sum(axis=1) > 2 * _THINNEST] = 0
        for x, y, across, down, area in cv2.connectedComponentsWithStats(shape)[2][1:].tolist():
            if _THINNEST <= down < across and area > _SOLID * across * down:
                yield Box(left + x, top + y, left + x + across, top + y + down)


def _inside(image: Pixels, box: Box) -> Pixels:
    x0, y0, x1, y1 = (max(round(edge), 0) for edge in box.rect)
    return image[y0:y1, x0:x1]


def _is_paper(image: Pixels, box: Box) -> bool:
    """With or without writing on it."""
    shades = _inside(image, box)
    return bool(shades.size and np.median(shades) >= DARK)


def _is_in_line(bar: Bar, line: list[Word], size: float) -> bool:
    """Whether it follows a label or stands in a phrase, as a chart's bar does not."""
    before, after = (_phrase(bar, line, size, way) for way in (-1, 1))
    if bar.width < (_SHORTEST if before else _SHORTEST_OPENING) * size:
        return False
    worded = sum(any(map(str.isalpha, word.text)) for word in before + after)
    return worded >= _PHRASE or any(word.text.endswith(":") for word in before[:1])


def _phrase(bar: Bar, line: list[Word], size: float, way: int) -> list[Word]:
    """The words that follow each other closely, from the bar to the left (-1) or the right."""
    phrase: list[Word] = []
    for word in sorted((w for w in line if (w.x - bar.x) * way > 0), key=lambda w: w.x * way):
        if word.x_overlap(phrase[-1] if phrase else bar) < -_SPACE * size:
            break
        phrase.append(word)
    return phrase


def _is_in_column(bar: Bar, line: list[Word], near: list[Word], size: float) -> bool:
    """Whether it stands in a table's row, flush with the cell above or below."""
    cells = (word for word in near if word not in line and len(word.text) > 2)
    is_flush = any(abs(word.x0 - bar.x0) < 0.4 * size for word in cells)
    return is_flush and bool(line) and bar.width > _SHORTEST_OPENING * size


def _is_between(bar: Bar, near: list[Word]) -> bool:
    """Whether it takes the place of whole lines of a passage."""
    over = [word for word in near if bar.x_overlap(word) > 0 and word.text[:1].isalpha()]
    above, below = sum(w.y < bar.y0 for w in over), sum(w.y > bar.y1 for w in over)
    return min(above, below) >= _PHRASE


def _mark(bar: Bar, line: list[Word], others: list[Word], size: float) -> Word:
    """On the bar's first line, and drawn after the word before it."""
    beside = min(line, key=bar.gap, default=None)
    base = beside.base if beside else bar.y0 + min(bar.height / 2, 0.6 * size) + 0.3 * size
    earlier = [w for w in line if w.x < bar.x] or [w for w in others if w.y < bar.y0]
    order = min(earlier, key=bar.gap).order if earlier else 0
    ends = (w.x1 + 0.25 * size for w in line if w.x < bar.x and w.text[-1].isalnum())
    starts = (w.x0 - 0.25 * size for w in line if w.x > bar.x and w.text[0].isalnum())
    left, right = max([bar.x0, *ends]), min([bar.x1, *starts])
    mark = Word.on_baseline(REDACTED, left, max(right, left + 0.1), base, size, order)
    if beside:
        mark.font, mark.mono = beside.font, beside.mono
    return mark


def _without(sheet: Sheet, bars: list[Bar]) -> Sheet:
    """Without the bars as shapes, in which the layout would see cells, strikes or figures."""

    def is_other(shape: Box) -> bool:
        x0, y0, x1, y1 = shape.rect
        ends = Box(x0, y0, x0, y0), Box(x1, y1, x1, y1)
        return not all(any(bar.holds(end, 2) for bar in bars) for end in ends)

    others = [*filter(is_other, sheet.rules)]
    borders = [rule for rule in others if not rule.shade]

    def is_border(rule: Rule) -> bool:
        """A bar that fills its cell touches the table's rules, which go on beyond it."""
        parallel = (x for x in borders if (x.width > x.height) == (rule.width > rule.height))
        return not rule.shade and any(rule.gap(other) < 1.5 for other in parallel)

    kept = set(others)
    return replace(
        sheet,
        rules=[rule for rule in sheet.rules if rule in kept or is_border(rule)],
        fills=[*filter(is_other, sheet.fills)],
        drawings=[*filter(is_other, sheet.drawings)],
        images=[*filter(is_other, sheet.images)],
    )
