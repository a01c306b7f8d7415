"""Layer against pixels: finds the glyphs that leave no ink of their own.

The page is compared with a rendering of it without its text. That settles nearly every glyph,
whatever hides it: its colour, a cover, a clip or a layer that is switched off. A glyph that shows
no ink there, or that shares its place with another, is then rendered without the text around it.
"""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagemill.document.geometry import Box
from pagemill.layout.redactions import DARK
from pagemill.pdf.glyph_table import Boxes, GlyphTable, Mask, Rows, is_embedded
from pagemill.pdf.opencv import cv2
from pagemill.pdf.pixels import Pixels
from pagemill.pdf.separations import Separations

PLAIN_INK = 24  # a difference in shade, of 255, that needs no second look
_FAINTEST_INK = 5
_NEXT_TO = 12  # pixels
_TWIN_INK = 0.15  # of a glyph's box
_MOST_RENDERINGS = 8
_LAST_LATIN = 0x24F
_FIRST_IDEOGRAPH = 0x2E80
_RIM = 0.2  # of a glyph's height, at its top and at its foot
_PAPER = 250  # a shade
_REPRINT_OFFSET = 0.14  # of the glyph's longer side

_PROBES = np.linspace(0, 1, 8)  # along a cell's diagonal
_MOST_SLICED = 500  # cells; more are counted faster all at once


def find_hidden(
    glyphs: GlyphTable, page: Separations, among: Mask | None = None
) -> tuple[Mask, Mask]:
    """The inkless glyphs, and the reprinted ones. With `among`, only those glyphs are judged."""
    cores = to_cells(glyphs.boxes * page.scale, page.shown.shape, grow=-1, least=2)
    inked = differ_inside(page.shown, page.backdrop, cores, PLAIN_INK)
    crowded = _crowded(glyphs, page)
    shown = inked.copy()
    hollow = _hollow(glyphs, page)
    unsettled = glyphs.owners[glyphs.is_drawn & (crowded | ~inked) & (among is None or among)]
    if not len(unsettled) and inked.all() and not hollow.any():
        return ~inked, crowded
    for rows in _apart(glyphs, glyphs.is_drawn & np.isin(glyphs.owners, unsettled)):
        shown[rows] = _leaves_ink(glyphs, page, rows)
    if (inked & ~shown).any():
        ink = cv2.absdiff(page.shown, page.backdrop) > PLAIN_INK
        shown |= inked & _has_twin(glyphs, page.scale, ink, shown)
    shown &= ~hollow
    shown &= ~_sticking_out(glyphs, page, glyphs.is_drawn & ~shown)
    decided = _can_be_drawn(glyphs, page, shown) & ~_under_markers(glyphs, page)
    inkless = _with_neighbours(glyphs, ~shown, decided) | ~glyphs.is_on_page
    return inkless, _reprints(glyphs, crowded & ~inkless)


def _hollow(glyphs: GlyphTable, page: Separations) -> Mask:
    """The runs of letters that show only a rim, as under a cover that is drawn too tight."""
    hollow = np.zeros(len(glyphs), np.bool_)
    if not page.has_graphics:
        return hollow
    rows = np.flatnonzero(glyphs.is_drawn)
    rows = rows[_lacks_ink(glyphs, page, rows, _RIM, 1 - _RIM)]
    whole = to_cells(glyphs.boxes[rows] * page.scale, page.shown.shape)
    rows = rows[differ_inside(page.shown, page.backdrop, whole, PLAIN_INK)]
    # Signs such as = and 二 are hollow by nature, and a font may give them out as letters.
    hollow[rows] = [char.isalnum() and ord(char) < _FIRST_IDEOGRAPH for char in glyphs.text(rows)]
    pairs = hollow[:-1] & hollow[1:] & (np.diff(glyphs.codes) != 0)
    return np.asarray(np.append(pairs, False) | np.insert(pairs, 0, False))[: len(glyphs)]


def _sticking_out(glyphs: GlyphTable, page: Separations, hidden: Mask) -> Mask:
    """The letters of a covered word that show less than half of themselves, as a g's tail."""
    words = glyphs.word_numbers
    rows = np.flatnonzero(glyphs.is_drawn & ~hidden & np.isin(words, words[hidden]))
    bands = (0, 0.5), (_RIM, 1 - _RIM), (0.5, 1)
    is_cut = np.any([_lacks_ink(glyphs, page, rows, *band) for band in bands], axis=0)
    found = np.zeros(len(glyphs), np.bool_)
    found[rows] = is_cut & np.array([char.isalnum() for char in glyphs.text(rows)], np.bool_)
    return found


def _lacks_ink(glyphs: GlyphTable, page: Separations, rows: Rows, top: float, foot: float) -> Mask:
    """In a band across each glyph, between two shares of its height."""
    x0, y0, x1, y1 = glyphs.boxes[rows].T * page.scale
    bands = np.column_stack([x0, y0 + top * (y1 - y0), x1, y0 + foot * (y1 - y0)])
    cells = to_cells(bands, page.shown.shape, least=2)
    return ~differ_inside(page.shown, page.backdrop, cells, _FAINTEST_INK)


def _shades(glyphs: GlyphTable, page: Separations, rows: Rows) -> NDArray[np.float64]:
    """The backdrop's usual shade at each of these glyphs."""
    cells = to_cells(glyphs.boxes[rows] * page.scale, page.backdrop.shape).tolist()
    parts = (page.backdrop[y0:y1, x0:x1] for x0, y0, x1, y1 in cells)
    return np.array([np.median(part) if part.size else 255 for part in parts], np.float64)


def _crowded(glyphs: GlyphTable, page: Separations) -> Mask:
    """The glyphs that lie over or under another, and those next to them."""
    cores = to_cells(glyphs.boxes * page.scale, page.shown.shape, grow=-0.5)
    inset = (cores[:, 2:3] - cores[:, 0:1]) // 2
    halves = cores - inset * (0, 0, 1, 0), cores + inset * (1, 0, 0, 0)
    depths = depth_at_middles(np.vstack(halves), cores[glyphs.is_drawn & ~glyphs.continues])
    overlaid = glyphs.is_drawn & (depths.reshape(2, -1) > 1).any(axis=0)
    if not overlaid.any():
        return np.asarray(overlaid)
    around = to_cells(glyphs.boxes[overlaid] * page.scale, page.shown.shape, grow=_NEXT_TO)
    return np.asarray(glyphs.is_drawn & (depth_at_middles(cores, around) > 0))


def _apart(glyphs: GlyphTable, chosen: Mask) -> list[Rows]:
    """The chosen glyphs in a few groups, in each of which no two text objects touch."""
    by_owner: dict[int, list[int]] = defaultdict(list)
    for row in np.flatnonzero(chosen).tolist():
        by_owner[int(glyphs.owners[row])].append(row)
    hulls = np.array([glyphs.hull(np.array(rows)) for rows in by_owner.values()]).reshape(-1, 4)
    groups = np.full(len(hulls), -1)
    for at, (x0, y0, x1, y1) in enumerate((hulls + np.array([-1, -1, 1, 1])).tolist()):
        near = (hulls[:, 0] < x1) & (hulls[:, 2] > x0) & (hulls[:, 1] < y1) & (hulls[:, 3] > y0)
        groups[at] = min(set(range(_MOST_RENDERINGS)) - set(groups[near].tolist()), default=-1)
    owners = np.array(list(by_owner), np.int64)
    return [
        np.flatnonzero(chosen & np.isin(glyphs.owners, owners[groups == group]))
        for group in range(groups.max(initial=-1) + 1)
    ]


def _leaves_ink(glyphs: GlyphTable, page: Separations, rows: Rows) -> Mask:
    """In colour, since red on green may be all one grey."""
    x0, y0, x1, y1 = glyphs.hull(rows)
    rect = max(x0 - 2, 0), max(y0 - 2, 0), min(x1 + 2, page.width), min(y1 + 2, page.height)
    with page.only(set(glyphs.owners[rows].tolist())):
        with_text = page.render(rect, colour=True)
    with page.only(()):
        difference = cv2.absdiff(with_text, page.render(rect, colour=True))
    ink = cv2.inRange(difference, np.zeros(4), np.full(4, _FAINTEST_INK - 1.0)) == 0
    corner = [math.floor(edge * page.scale) for edge in rect[:2]]
    cells = to_cells(glyphs.boxes[rows] * page.scale - corner * 2, ink.shape, least=3)
    return count_inside(ink, cells) > 0


def _has_twin(glyphs: GlyphTable, scale: float, ink: Mask, shown: Mask) -> Mask:
    """PDFium leaves a glyph out of the layer if it repeats one, which then stands for both.

    The first may be hidden and the second not, and then there is ink that no glyph accounts for.
    """
    stray = ink.copy()
    for x0, y0, x1, y1 in to_cells(glyphs.boxes[shown] * scale, ink.shape, grow=1).tolist():
        stray[y0:y1, x0:x1] = False
    cells = to_cells(glyphs.boxes * scale, ink.shape, least=2)
    return np.asarray(count_inside(stray, cells) > _TWIN_INK * area_of(cells))


def _can_be_drawn(glyphs: GlyphTable, page: Separations, shown: Mask) -> Mask:
    """A font that the file lacks is replaced by one that may have only Latin letters.

    Its other glyphs can be judged if their like show, or if they have the backdrop's own shade.
    """
    beyond_latin = glyphs.codes > _LAST_LATIN
    absent = [font for font in set(glyphs.fonts[beyond_latin].tolist()) if not is_embedded(font)]
    unknown = beyond_latin & np.isin(glyphs.fonts, absent)
    scripts = glyphs.fonts + (glyphs.codes >> 7 << 48)
    rows = np.flatnonzero(unknown & ~np.isin(scripts, scripts[unknown & shown]))
    shades = zip(map(glyphs.shade, rows.tolist()), _shades(glyphs, page, rows), strict=True)
    unknown[:] = False
    unknown[rows] = [ink is not None and abs(ink - ground) > PLAIN_INK for ink, ground in shades]
    return glyphs.is_drawn & ~unknown


def _under_markers(glyphs: GlyphTable, page: Separations) -> Mask:
    """A marker in black or white is a cover like any other."""
    under = np.zeros(len(glyphs), np.bool_)
    x0, y0, x1, y1 = glyphs.boxes.T
    for left, top, right, bottom in page.markers:
        under |= (x1 > left) & (x0 < right) & (y1 > top) & (y0 < bottom)
    shades = _shades(glyphs, page, np.flatnonzero(under))
    under[under] = (shades >= DARK) & (shades < _PAPER)
    return under


def _with_neighbours(glyphs: GlyphTable, inkless: Mask, decided: Mask) -> Mask:
    """A glyph that cannot be judged, or a lone inkless mark, goes with those around it."""
    hidden = np.zeros(len(glyphs), np.bool_)
    for run in glyphs.runs(np.isin(glyphs.owners, glyphs.owners[inkless & decided])):
        judged = run[decided[run]]
        if not len(judged):
            continue
        verdicts = inkless[judged]
        # A full stop on a rule adds no ink to it, and a guessed box may miss the ink.
        is_letter = np.array([char.isalnum() for char in glyphs.text(judged)])
        is_sure = is_letter & (not glyphs.is_actual_text(int(run[0])))
        verdicts[1:-1] &= verdicts[:-2] | verdicts[2:] | is_sure[1:-1]
        hidden[run] = verdicts[(np.searchsorted(judged, run, "right") - 1).clip(0)]
    return hidden


def _reprints(glyphs: GlyphTable, chosen: Mask) -> Mask:
    """Of each glyph that is printed twice, the print in the longer unbroken line stays."""
    reprinted = np.zeros(len(glyphs), np.bool_)
    rows = np.flatnonzero(chosen & ~glyphs.continues)
    if not len(rows):
        return reprinted
    starts, ends = glyphs.boxes[:, :2], glyphs.boxes[:, 2:]
    gaps = np.maximum(starts[1:] - ends[:-1], starts[:-1] - ends[1:]).max(axis=1)
    sizes = (ends - starts).max(axis=1)
    lines = np.cumsum([False, *(gaps > np.maximum(sizes[1:], sizes[:-1]))])
    kept: dict[tuple[int, int], list[Box]] = defaultdict(list)
    for row in rows[np.argsort(-np.bincount(lines)[lines[rows]], kind="stable")].tolist():
        box, code = Box(*glyphs.boxes[row].tolist()), int(glyphs.codes[row])
        band = int(box.y // 4)
        near = (other for step in (-1, 0, 1) for other in kept[code, band + step])
        if any(_same_place(box, other) for other in near):
            reprinted[row] = True
        else:
            kept[code, band].append(box)
    for row in np.flatnonzero(glyphs.continues).tolist():
        reprinted[row] = reprinted[row - 1]
    return reprinted


def _same_place(first: Box, second: Box) -> bool:
    """Within a small part of the glyph's size, so that the two of "ll" stay two."""
    slack = _REPRINT_OFFSET * max(first.width, first.height)
    slack = max(slack, min(0.5, 0.6 * first.width))
    return all(abs(a - b) <= slack for a, b in zip(first.rect, second.rect, strict=True))


Cells = NDArray[np.intp]  # x0, y0, x1, y1 in whole pixels, in each row


def to_cells(boxes: Boxes, shape: tuple[int, ...], grow: float = 0, least: int = 1) -> Cells:
    """The boxes grown by `grow` pixels all round and to sides of `least`, within the image."""
    starts, ends = np.ascontiguousarray(boxes.T).reshape(2, 2, -1)
    middles, halves = (starts + ends) / 2, np.maximum((ends - starts) / 2 + grow, least / 2)
    edges = np.floor(np.vstack([middles - halves, middles + halves]) + 0.5)
    return np.asarray(edges.clip(0, np.array([[shape[1]], [shape[0]]] * 2)), np.intp).T


def count_inside(mask: NDArray[Any], cells: Cells) -> NDArray[np.int32]:
    """How many of the mask's pixels are set in each cell."""
    sums = cv2.integral(mask.view(np.uint8))
    x0, y0, x1, y1 = cells.T
    return np.asarray(sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0], np.int32)


def differ_inside(first: Pixels, second: Pixels, cells: Cells, shade: int) -> Mask:
    """Whether the images differ by more than `shade` in each cell. A few pixels settle most."""
    rows = np.flatnonzero(area_of(cells) > 0)
    x0, y0, x1, y1 = cells[rows].T[..., None]
    xs, ys = (a + ((b - 1 - a) * _PROBES).astype(np.intp) for a, b in ((x0, x1), (y0, y1)))
    places = ys * first.shape[1] + xs
    differ = np.zeros(len(cells), np.bool_)
    differences = np.abs(first.take(places).astype(np.int16) - second.take(places))
    differ[rows] = (differences > shade).any(axis=1)
    rest = rows[~differ[rows]]
    if len(rest) > _MOST_SLICED:
        return count_inside(cv2.absdiff(first, second) > shade, cells) > 0
    for row, (left, top, right, bottom) in zip(rest.tolist(), cells[rest].tolist(), strict=True):
        place = slice(top, bottom), slice(left, right)
        differ[row] = np.abs(first[place].astype(np.int16) - second[place]).max() > shade
    return differ


def area_of(cells: Cells) -> NDArray[np.intp]:
    return np.asarray((cells[:, 2] - cells[:, 0]) * (cells[:, 3] - cells[:, 1]))


def depth_at_middles(cells: Cells, covers: Cells) -> NDArray[np.uint8]:
    """How many of `covers` lie over the middle of each cell."""
    xs, ys = (cells[:, 0] + cells[:, 2]) // 2, (cells[:, 1] + cells[:, 3]) // 2
    # Only the columns and rows of those middles are summed up, which are far fewer than pixels.
    size = max(cells.max(initial=0), covers.max(initial=0)) + 2
    columns, rows = (np.cumsum(np.bincount(x + 1, minlength=size) > 0) for x in (xs, ys))
    x0, x1 = columns[covers[:, [0, 2]].T]
    y0, y1 = rows[covers[:, [1, 3]].T]
    steps = np.zeros((rows[-1] + 1, columns[-1] + 1), np.uint8)
    np.add.at(steps, (np.r_[y0, y1], np.r_[x0, x1]), np.uint8(1))
    np.subtract.at(steps, (np.r_[y0, y1], np.r_[x1, x0]), np.uint8(1))
    return np.asarray(cv2.integral(steps)[rows[ys] + 1, columns[xs] + 1].astype(np.uint8))
