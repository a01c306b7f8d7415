"""Reads the bullets that are drawn as shapes, as browsers print them."""

from dataclasses import replace

from pagemill.document.geometry import Box, Sheet, Word

_EMS = 0.2, 0.6  # a bullet's width, by its item's size
_FARTHEST_ITEM = 2  # ems
_MOST_SHAPES = 150  # more are a chart's points


def set_drawn_bullets(sheet: Sheet, shapes: list[Box]) -> Sheet:
    """The sheet with a word for each bullet among the small shapes."""
    dots = [shape for shape in shapes if abs(shape.width - shape.height) < 0.2 * shape.width]
    if not 1 < len(dots) <= _MOST_SHAPES:
        return sheet
    found = {item: dot for dot in dots if (item := _item_after(dot, sheet.words))}
    # A list has several bullets, one under another.
    if len({round(dot.x) for dot in found.values()}) == len(found):
        return sheet
    words = []
    for word in sheet.words:
        if dot := found.get(word):
            words.append(
                Word(dot.x0, word.y0, dot.x1, word.y1, "•", word.size, word.base, word.order)
            )
        words.append(word)
    return replace(sheet, words=words).without_shapes(list(found.values()))


def _item_after(dot: Box, words: list[Word]) -> Word | None:
    """The word that follows the dot, if the dot opens its line."""
    row = [word for word in words if 0.1 < (word.base - dot.y) / word.size < 0.55]
    near = [word for word in row if word.x_overlap(dot) > -_FARTHEST_ITEM * word.size]
    first = min(near, key=lambda word: word.x0, default=None)
    is_bullet = first and first.x0 > dot.x1 and _EMS[0] < dot.width / first.size < _EMS[1]
    return first if is_bullet else None
