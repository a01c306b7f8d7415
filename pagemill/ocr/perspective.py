"""Undoes the perspective of a photographed page, from its text alone: its edges may not show.

In perspective, lines of text meet in one point, and margins and columns in another. Each point is
two numbers: the slope at the middle of the text, and how that slope changes across it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.ocr.recognizer import Grey, Strip, cut_out
from pagemill.ocr.words import ink_of

Floats = NDArray[np.float64]

_LEAST_LINES, _SAMPLE, _MOST_LINES = 5, 16, 100
_STEEPEST = 30  # degrees from level: a steeper line is a stamp's or a label's
_STRONGEST = 0.45  # change of scale from the middle of the text to its end
_SHEARS = np.linspace(-0.35, 0.35, 25)  # by which a short line's ink may be askew in its outline
_SLANTS = np.linspace(-0.6, 0.6, 31)
_STEM_ERROR = 0.03
# In heights of a line:
_WORD = 5
_LONG = 10
_END_ERROR = 0.03  # of a line's end, as its ink shows it
_HARMLESS_DRIFT = 0.4  # of a row, across the text
_HARMLESS_LEAN = 1  # of a column, down the text
_FLUSH = 0.25

_LEAST_TILT = math.radians(0.3)
_LEAST_BEND = math.radians(1)  # two facing pages may differ by as much
_SIGNIFICANT = 6  # fall in the misfit of the slopes
_LEAST_INK, _MOST_LINE_INK, _MOST_INK = 20, 2500, 20_000  # points
_SPREADS = 6  # standard deviations of its ink, in a line's height
_UPRIGHT_SHARE, _LEAST_GAIN = 0.75, 0.1  # of the lines
_MOST_BORDER = 1.2  # around the text, in halves of its longer side


class Perspective(NamedTuple):
    matrix: Floats | None = None  # to the page seen from straight above; None if it is so already
    size: tuple[int, int] = (0, 0)  # of that page
    is_bent: bool = False  # no perspective makes its lines level


class _Lines(NamedTuple):
    """Lines of text, about the middle of them all, in halves of the longer side of that text."""

    x: Floats
    y: Floats
    length: Floats
    height: Floats
    slope: Floats

    @property
    def ends(self) -> Floats:
        """x, y and 1, for the left end, the middle and the right end of each line."""
        along = np.outer([-0.5, 0, 0.5], self.length / np.hypot(1, self.slope))
        return np.stack([self.x + along, self.y + along * self.slope, np.ones_like(along)])

    @property
    def sureness(self) -> Floats:
        """The inverse of the usual error in each one's slope."""
        return np.minimum(self.length / self.height, _LONG) / _END_ERROR

    def drift(self, slopes: Floats) -> float:
        """How far the steeper of these slopes take a row across the text, in heights of a line."""
        return _steeper(slopes) * float(np.ptp(self.ends[0]) / np.median(self.height))

    @property
    def are_plainly_level(self) -> bool:
        """By their outlines, which are level around a short line even if it is not."""
        is_long = self.length > _LONG * self.height
        is_enough = is_long.any() and np.ptp(self.y[is_long]) > np.ptp(self.y) / 2
        return bool(is_enough) and self.drift(self.slope[is_long]) < _HARMLESS_DRIFT


def _steeper(slopes: Floats) -> float:
    return float(np.quantile(abs(slopes), 0.85))


def find_perspective(page: Grey, strips: Sequence[Strip]) -> Perspective:
    """For a page that is upright on the whole. Most flat scans are told at a glance."""
    everything = np.array([strip.box.rect for strip in strips]).reshape(-1, 2)
    strips = [s for s in strips if s.length > 1.2 * s.height and abs(s.angle) < _STEEPEST]
    strips = strips[:: len(strips) // _MOST_LINES + 1]
    if len(strips) < _LEAST_LINES:
        return Perspective()
    x, y, length, height, angle = np.array(strips).T
    low, high = everything.min(axis=0), everything.max(axis=0)
    (left, top), unit = -(low + high) / 2, (high - low).max() / 2
    centring = np.array([[1, 0, left], [0, 1, top], [0, 0, unit]]) / unit
    slope = np.tan(np.radians(angle))
    lines = _Lines((x + left) / unit, (y + top) / unit, length / unit, height / unit, slope)
    if lines.are_plainly_level:
        usual = float(np.median(lines.height))
        sample = (centring @ _ink_points(page, s) for s in strips[:: len(strips) // _SAMPLE + 1])
        x, y, _ = lines.ends
        if _is_upright(x, y, usual) or _stem_lean(sample, np.eye(3), usual) is None:
            return Perspective()
    inks = [centring @ _ink_points(page, strip) for strip in strips]
    measured = (
        _measured(ink, _Lines(*outline)) for ink, *outline in zip(inks, *lines, strict=True)
    )
    lines = _Lines(*np.array([*measured]).T)
    level, is_bent = _levelling(lines, np.hstack(inks))
    plumb = _plumbing(lines, inks, np.eye(3) if level is None else level)
    if level is None and plumb is None:
        return Perspective(is_bent=is_bent)
    matrix = (np.eye(3) if plumb is None else plumb) @ (np.eye(3) if level is None else level)
    framing, size = _frame(page, everything, matrix @ centring, unit)
    return Perspective(framing @ matrix @ centring, size, is_bent)


def _mapped(matrix: Floats, points: Floats) -> Floats:
    """x and y. A point near the horizon or beyond it is only far away."""
    mapped = np.tensordot(matrix, points, 1)
    return np.asarray(mapped[:2] / mapped[2].clip(0.05))


def _ink_points(page: Grey, strip: Strip) -> Floats:
    """Each lies anywhere in its pixel, or rows of pixels would look like lines of text."""
    ink = ink_of(cut_out(page, strip))
    down, across = np.nonzero(ink) + np.random.default_rng(0).random((2, int(ink.sum())))
    place = across - ink.shape[1] / 2 + 1j * (down - ink.shape[0] / 2)
    place = place * np.exp(1j * math.radians(strip.angle)) + complex(strip.x, strip.y)
    return np.stack([place.real, place.imag, np.ones(len(place))])


def _profiles(places: Floats) -> Floats:
    """For each row, how many of its places lie at each whole number, shared out by nearness."""
    places = places - places.min(axis=1, keepdims=True) + 1
    whole, size = places.astype(int), int(places.max()) + 3
    bins = (whole + size * np.arange(len(places))[:, None]).ravel()
    rest, total = (places - whole).ravel(), size * len(places)
    counts = np.bincount(bins, 1 - rest, total) + np.bincount(bins + 1, rest, total)
    return np.asarray(counts.reshape(-1, size), float)


def _sharpest(across: Floats, along: Floats, slopes: Floats) -> float:
    """The slope along which these points have the sharpest edges, between the best few tried."""
    sharpness = (np.diff(_profiles(across - np.outer(slopes, along))) ** 2).sum(axis=1)
    return float(np.average(slopes, weights=(sharpness / sharpness.max()) ** 30))


def _measured(ink: Floats, outline: _Lines) -> Sequence[float | Floats]:
    """One line by its ink, with the slope along which its baseline and its tops are sharpest."""
    if ink.shape[1] < _LEAST_INK:
        return outline
    x, y, _ = ink[:, :: ink.shape[1] // _MOST_LINE_INK + 1]
    slopes = outline.slope + _SHEARS * min(2.5 * float(outline.height / outline.length), 1)
    slope = _sharpest(y * 16 / outline.height, x * 16 / outline.height, slopes)
    middle, levels = (x.min() + x.max()) / 2, y - slope * x
    length = np.ptp(x) * math.hypot(1, slope)
    return middle, levels.mean() + slope * middle, length, _SPREADS * levels.std(), slope


def _levelling(lines: _Lines, ink: Floats) -> tuple[Floats | None, bool]:
    """What makes the lines level, if they meet in a point; and whether they are bent even then."""
    place = np.stack([np.ones_like(lines.y), lines.y - lines.slope * lines.x], axis=1)
    fit, misfit = _fitted(lines.slope, place, lines.sureness)
    curved = np.hstack([place, place * lines.x[:, None]])
    curve, least_misfit = _fitted(lines.slope, curved, lines.sureness)
    bend = curved @ curve - place @ fit
    is_bent = misfit - least_misfit > _SIGNIFICANT and _steeper(bend) > _LEAST_BEND
    is_bent = is_bent and lines.drift(bend) > 2 * _HARMLESS_DRIFT
    fit = curve[:2] if is_bent else fit
    if _misfit(lines.slope * lines.sureness) - misfit < _SIGNIFICANT or abs(fit[1]) > _STRONGEST:
        return None, is_bent
    # Now that a row's distant cells are nearly level, together they tell its slope far better.
    x, y, _ = ink[:, :: ink.shape[1] // _MOST_INK + 1]
    height = float(np.median(lines.height))
    for step in height / np.ptp(x) * np.array([0.2, 0.06]):
        tries = fit + step * np.array([*product(range(-2, 3), repeat=2)])
        levels = (y - tries[:, :1] * x) / (1 + tries[:, 1:] * x)
        # Each try keeps the text's height, since one that squeezed it would seem sharper.
        levels *= y.std() / levels.std(axis=1, keepdims=True)
        fit = tries[(np.diff(_profiles(levels * 6 / height)) ** 2).sum(axis=1).argmax()]
    if lines.drift(place @ fit) < _HARMLESS_DRIFT or _steeper(place @ fit) < _LEAST_TILT:
        return None, is_bent
    return np.array([[1, 0, 0], [-fit[0], 1, 0], [fit[1], 0, 1]]), is_bent


def _fitted(slopes: Floats, terms: Floats, sureness: Floats) -> tuple[Floats, float]:
    """Least squares for the slopes, in which the lines that disagree count less each time."""
    weights = sureness
    for _ in range(8):
        fit = np.linalg.lstsq(terms * weights[:, None], slopes * weights, rcond=None)[0]
        errors = (slopes - terms @ fit) * sureness
        weights = sureness / np.hypot(1, errors)
    return np.asarray(fit, float), _misfit(errors)


def _misfit(errors: Floats) -> float:
    return float(np.log1p(errors**2).sum())


def _plumbing(lines: _Lines, inks: Sequence[Floats], level: Floats) -> Floats | None:
    """What makes the margins and columns of the levelled lines upright, if they lean.

    The stems of the letters tell roughly how, and the lines' ends exactly. Stems that lean where
    the ends do not are italics.
    """
    x, y = _mapped(level, lines.ends)
    height = float(np.median(lines.height))
    if _is_upright(x, y, height) or (rough := _stem_lean(inks, level, height)) is None:
        return None

    def straightened(tries: Floats) -> Floats:
        lean, taper = tries.T[:, :, None]
        return np.asarray((x[:, None] - lean * y[:, None]) / (1 + taper * y[:, None]).clip(0.2))

    def crowding(tries: Floats) -> Floats:
        """For each try, about how many pairs of lines have their ends or middles in line."""
        profiles = (_profiles(own / (2 * _FLUSH * height)) for own in straightened(tries))
        return np.asarray(sum((profile**2).sum(axis=1) for profile in profiles))

    offsets = np.array([*product(np.linspace(-1, 1, 25), repeat=2)])
    tries = rough + offsets * _STEM_ERROR * np.array([2, 3 / max(np.ptp(x), 0.5)])
    best = tries[[(crowding(tries) / (1 + 0.2 * (offsets**2).sum(axis=1))).argmax()]]
    lean, taper = best[0]
    is_slight = abs(lean + taper * x).max() * np.ptp(y) < _HARMLESS_LEAN * height
    gain = _flush_lines(straightened(best)[:, 0], y, height) - _flush_lines(x, y, height)
    if is_slight or gain < _LEAST_GAIN * len(inks) or abs(taper) > _STRONGEST:
        return None
    return np.array([[1, -lean, 0], [0, 1, 0], [0, taper, 1]])


def _stem_lean(inks: Iterable[Floats], level: Floats, height: float) -> Floats | None:
    """The slant of the letters' stems, and its change across the text. None if it is slight."""
    stems = [stem for ink in inks for stem in _stems(_mapped(level, ink), height)]
    if len(stems) < _LEAST_LINES:
        return None
    start, slant = np.array(stems).T
    terms = np.stack([np.ones_like(start), start], axis=1)
    fit, _ = _fitted(slant, terms, np.full(len(slant), 1 / _STEM_ERROR))
    return fit if min(_steeper(terms @ fit), _steeper(slant)) > _STEM_ERROR else None


def _stems(ink: Floats, height: float) -> Iterator[tuple[float, float]]:
    """At a level line's two ends: where its letters' stems would cross y = 0, and their slant."""
    x, y = ink
    if len(x) < _LEAST_INK:
        return
    reach = _WORD * height
    for end in [x < x.min() + reach, x > x.max() - reach][: 1 + (np.ptp(x) > 2 * reach)]:
        across, down = (each[end][:: end.sum() // _MOST_LINE_INK + 1] for each in (x, y))
        slant = _sharpest(across * 24 / height, down * 24 / height, _SLANTS)
        yield across.mean() - slant * down.mean(), slant


def _is_upright(x: Floats, y: Floats, height: float) -> bool:
    return _flush_lines(x, y, height) > _UPRIGHT_SHARE * len(x[0])


def _flush_lines(x: Floats, y: Floats, height: float) -> int:
    """How many lines have an end or their middle in line with those of a few distant lines."""
    is_distant = abs(y[1][:, None] - y[1]) > np.ptp(y) / 3
    is_flush = (abs(x[:, :, None] - x[:, None]) < _FLUSH * height) & is_distant
    return int((is_flush.sum(axis=2) >= 2).any(axis=0).sum())


def _frame(page: Grey, text: Floats, matrix: Floats, unit: float) -> tuple[Floats, tuple[int, int]]:
    """Into pixels again, with as much of the photograph as lies near the text."""
    height, width = page.shape
    text = _mapped(matrix, np.vstack([text.T, np.ones(len(text))]))
    corners = _mapped(matrix, np.array([[0, width] * 2, [0, 0, height, height], [1.0] * 4]))
    low = np.maximum(corners.min(axis=1), text.min(axis=1) - _MOST_BORDER)
    high = np.minimum(corners.max(axis=1), text.max(axis=1) + _MOST_BORDER)
    scale = min(unit, math.sqrt(2 * page.size / (high - low).prod()), 30_000 / (high - low).max())
    framing = np.array([[scale, 0, -scale * low[0]], [0, scale, -scale * low[1]], [0, 0, 1]])
    across, down = np.ceil(scale * (high - low)).astype(int).tolist()
    return framing, (across, down)
