"""Gives a model's words their places on a scan, from where OCR finds the same words. No I/O."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pagemill.document import BoundingBox
from pagemill.document.page import PlacedWord
from pagemill.document.wording import letters_of

_UNSPACED = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef"  # each character of these is a word
_WORD = re.compile(f"(?:[{_UNSPACED}]|[^\\s{_UNSPACED}]+) ?")
_RUN_LENGTHS = 32, 16, 8, 4, 3, 2  # in words: the longer a common run, the surer its place
_MOST_IN_ONE_PLACE = 4  # words that may share the place of one
_MARGIN = 0.05  # of the page, around text that has no box
_GLYPH_WIDTH, _LINE_PITCH, _LARGEST_TYPE = 0.5, 1.25, 0.02  # in ems; of the page's height


class Passage(NamedTuple):
    text: str
    box: BoundingBox | None


class PageFrame(NamedTuple):
    aspect: float  # the displayed page's width over its height
    rotation: int  # the counter-clockwise turn, in degrees, that sets it upright


def place_passages(
    passages: Sequence[Passage], found: Sequence[PlacedWord], frame: PageFrame
) -> list[PlacedWord]:
    """Every word of the passages, in their order.

    A word that OCR read otherwise takes the place of OCR's word. A run of words that OCR did not
    see is spread over its passage's box, or else between the words around it.
    """
    owned = [(word, p) for p in passages for word in _WORD.findall(" ".join(p.text.split()) + " ")]
    words = [word for word, _ in owned]
    spots = [each for word in found for each in _divided(word, _WORD.findall(word.text))]
    matches = _match(tuple(map(_key, words)), tuple(_key(spot.text) for spot in spots))
    placed: list[PlacedWord] = []
    for (spot, box), group in groupby(
        range(len(words)),
        lambda at: (matches[at], None) if at in matches else (None, owned[at][1].box),
    ):
        run = list(group)
        texts = [words[at] for at in run]
        if spot is not None:
            placed += _divided(spots[spot], texts)
            continue
        before, after = (
            spots[matches[n]] if n in matches else None for n in (run[0] - 1, run[-1] + 1)
        )
        placed += _spread(texts, box or _between(before, after, frame.rotation), frame)
    return placed


def _key(word: str) -> str:
    return letters_of(word) or word.strip()


def _match(words: tuple[str, ...], spots: tuple[str, ...]) -> dict[int, int]:
    """A spot's index for each word that has one. The two may read the page in different orders."""
    matches: dict[int, int] = {}
    taken: set[int] = set()

    def extend(word: int, spot: int, step: int) -> None:
        while 0 <= word < len(words) and 0 <= spot < len(spots) and words[word] == spots[spot]:
            if word in matches or spot in taken:
                return
            matches[word] = spot
            taken.add(spot)
            word, spot = word + step, spot + step

    def take_runs(length: int, starts: Iterable[int]) -> None:
        """Each run of free words that is this long, or longer, takes its nearest free equal."""
        places = defaultdict(list)
        for spot in range(len(spots) - length + 1):
            if taken.isdisjoint(range(spot, spot + length)):
                places[spots[spot : spot + length]].append(spot)
        for word in starts:
            own = places.get(words[word : word + length])
            while own and matches.keys().isdisjoint(range(word, word + length)):
                spot = _pop_nearest(own, word)
                if taken.isdisjoint(range(spot, spot + length)):
                    extend(word, spot, 1)
                    extend(word - 1, spot - 1, -1)

    for length in _RUN_LENGTHS:
        take_runs(length, range(len(words)))
    count = Counter([*words, *spots])
    take_runs(1, (at for at, word in enumerate(words) if count[word] == 2))
    for gap in _gaps(matches, len(words)):
        free = _free_beside(gap, matches, taken, len(spots))
        if len(gap) <= _MOST_IN_ONE_PLACE * len(free):
            matches |= {word: free[at * len(free) // len(gap)] for at, word in enumerate(gap)}
            taken.update(free)
    take_runs(1, range(len(words)))
    for gap in _gaps(matches, len(words)):
        beside = matches.get(gap[0] - 1, matches.get(gap[-1] + 1))
        if len(gap) < _MOST_IN_ONE_PLACE and beside is not None:
            matches |= dict.fromkeys(gap, beside)
    return matches


def _pop_nearest(ordered: list[int], wanted: int) -> int:
    at = bisect_left(ordered, wanted)
    if at == len(ordered) or (at and wanted - ordered[at - 1] < ordered[at] - wanted):
        at -= 1
    return ordered.pop(at)


def _gaps(matches: dict[int, int], count: int) -> list[list[int]]:
    groups = groupby(range(count), matches.__contains__)
    return [list(group) for is_matched, group in groups if not is_matched]


def _free_beside(gap: list[int], matches: dict[int, int], taken: set[int], count: int) -> list[int]:
    """The spots that follow the word before the gap, or else lead up to the word after it."""
    for neighbour, step in (gap[0] - 1, 1), (gap[-1] + 1, -1):
        free: list[int] = []
        spot = matches[neighbour] + step if neighbour in matches else -1
        while 0 <= spot < count and spot not in taken and len(free) < 2 * len(gap):
            free.append(spot)
            spot += step
        if free:
            return sorted(free)
    return []


def _divided(place: PlacedWord, texts: Sequence[str]) -> Iterator[PlacedWord]:
    """The texts side by side, in this one place."""
    length, done = len("".join(texts).rstrip()), 0
    across, down = place.x1 - place.x0, place.y1 - place.y0
    for text in texts:
        start, end = done / length, (done + len(text.rstrip())) / length
        x0, y0 = place.x0 + across * start, place.y0 + down * start
        yield PlacedWord(text, x0, y0, place.x0 + across * end, place.y0 + down * end, place.size)
        done += len(text)


def _between(before: PlacedWord | None, after: PlacedWord | None, rotation: int) -> BoundingBox:
    """A band across the upright page, as it is displayed."""

    def upright_y(word: PlacedWord) -> float:
        return BoundingBox(word.x0, word.y0, word.x0, word.y0).turned_back(-rotation).y0

    top = upright_y(before) if before else _MARGIN
    bottom = upright_y(after) - after.size if after else 1 - _MARGIN
    top = min(top, 1 - _LARGEST_TYPE)
    band = BoundingBox(_MARGIN, top, 1 - _MARGIN, max(bottom, top + _LARGEST_TYPE))
    return band.turned_back(rotation)


def _spread(texts: Sequence[str], box: BoundingBox, frame: PageFrame) -> Iterator[PlacedWord]:
    """In even lines that fill the box."""
    x0, y0, x1, y1 = box.turned_back(-frame.rotation)
    # The upright page's sides, in heights of the displayed one.
    across, down = (1, frame.aspect) if frame.rotation % 180 else (frame.aspect, 1)
    width, height = max(x1 - x0, _LARGEST_TYPE) * across, max(y1 - y0, 1e-3) * down
    length = sum(map(len, texts))
    count = math.ceil(math.sqrt(length * _GLYPH_WIDTH * height / (_LINE_PITCH * width)))
    lines, done = defaultdict(list), 0
    for text in texts:
        lines[done * count // length].append(text)
        done += len(text)
    size = min(height / count / _LINE_PITCH, _LARGEST_TYPE)
    for row, line in lines.items():
        base = y0 + (height * row / count + size) / down
        right = x0 + min(width, sum(map(len, line)) * size) / across
        start, end = (
            BoundingBox(x, base, x, base).turned_back(frame.rotation) for x in (x0, right)
        )
        yield from _divided(PlacedWord("", start.x0, start.y0, end.x0, end.y0, size), line)
