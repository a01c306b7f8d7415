"""Takes ruby out of a page's words: the small readings that are set beside Chinese characters."""

import re
from dataclasses import replace
from itertools import pairwise

from pagemill.document.geometry import Box, Word
from pagemill.document.wording import UNSPACED
from pagemill.layout.lines import Index, Line, rows_of, split_runs
from pagemill.pdf.sheet import Rule

_HAN = re.compile("[々〆\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
_SOUND = "[\u3041-\u30ff\u3105-\u312fˊˇˋ˙\uff66-\uff9f]"  # kana and bopomofo
_PHONETIC = re.compile(f"{_SOUND}+(。{_SOUND}+)?")  # OCR may take a gap for a stop
_TONES = "āáǎàēéěèīíǐìōóǒòūúǔùǖǘǚǜ"
_PINYIN = re.compile(f"[a-zü'’{_TONES}]+", re.I)
_TONE = re.compile(f"[{_TONES}]", re.I)

# In ems of the characters that are read.
_SIZES = 0.25, 0.72
_FARTHEST = 0.45
_UNCOVERED = 0.9  # of a gap that a reading made, as justification widens it


def split_ruby(
    words: list[Word], rules: list[Rule], *, scanned: bool
) -> tuple[list[Word], list[Line]]:
    """The text, with the gaps closed that long readings forced into it, and the readings."""
    hosts = [word for word in words if not word.text.isascii() and _HAN.search(word.text)]
    if not hosts:
        return words, []
    index, largest = Index(hosts), max(word.size for word in hosts)
    level = Index(rule for rule in rules if rule.width > rule.height and not rule.shade)
    readings = []
    for run in _phonetic_runs([x for x in words if scanned or x.size < _SIZES[1] * largest]):
        box, size = Box.around(run), run[0].size
        reach = size / _SIZES[0] * (1 + _FARTHEST)
        near = [
            x
            for x in index.through(box.y - reach, box.y + reach)
            if _is_read_by(x, box, size, scanned=scanned)
        ]
        host = max(near, key=box.y_overlap, default=None)
        # A form has a field of its own for the reading of a name.
        if host and not any(x.x_overlap(box) > 0 for x in level.between(*sorted((box.y, host.y)))):
            readings.append(Line.of(run))
    taken = {word for reading in readings for word in reading.words}
    return _closed([word for word in words if word not in taken], readings), readings


def _phonetic_runs(small: list[Word]) -> list[list[Word]]:
    """Words that stand together, and only spell sounds. A caption has other characters too."""

    def opens(run: list[Word], word: Word) -> bool:
        last = run[-1]
        is_next = -last.size < word.x0 - last.x1 < 1.5 * last.size
        return not (is_next and word.size == last.size and word.y_overlap(last) > 0)

    runs = [(run, "".join(word.text for word in run)) for run in split_runs(small, opens)]
    latin = [(run[0].size, text) for run, text in runs if _PINYIN.fullmatch(text)]
    toned = {size for size, text in latin if _TONE.search(text)}
    return [
        run
        for run, text in runs
        if _PHONETIC.fullmatch(text) or (run[0].size in toned and _PINYIN.fullmatch(text))
    ]


def _is_read_by(host: Word, reading: Box, size: float, *, scanned: bool) -> bool:
    # OCR overrates the size of small type, so that it seems to run into the line below.
    is_crowded = scanned and reading.y < host.y0 and host.y_overlap(reading) > -0.05 * host.size
    is_small = _SIZES[0] < size / host.size < (1.05 if is_crowded else _SIZES[1])
    is_beside = -_FARTHEST * host.size < host.y_overlap(reading) < 0.6 * size
    return is_beside and is_small and host.x_overlap(reading) > 0


def _closed(words: list[Word], readings: list[Line]) -> list[Word]:
    index = Index(readings)
    closed: dict[Word, Word] = {}
    for left, right in (
        pair for row in rows_of(words if readings else []) for pair in pairwise(row)
    ):
        if not (UNSPACED.match(left.text[-1]) and UNSPACED.match(right.text)):
            continue
        gap = Box(left.x1, left.y0, right.x0, left.y1)
        near = index.through(left.y - 1.4 * left.size, left.y + 1.4 * left.size)
        if (
            near
            and gap.width - sum(max(x.x_overlap(gap), 0) for x in near) < _UNCOVERED * left.size
        ):
            closed[left] = replace(closed.get(left, left), x1=max(left.x1, right.x0))
            closed[right] = replace(right, spaced=False)
    return [closed.get(word, word) for word in words]
