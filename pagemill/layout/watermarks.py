"""Takes watermarks out of a page's words, before they can be spliced into its sentences."""

from collections import Counter, defaultdict
from statistics import median

from pagemill.document.geometry import Word
from pagemill.layout.line_text import Piece, spell
from pagemill.layout.lines import Line, find_lines, partition
from pagemill.pdf.sheet import Sheet

_LARGE, _HUGE = 1.6, 3.5  # times the usual size of the page's words
_FULL_PAGE = 30  # words; on a cover or a slide, huge pale letters are the title
_MOST_WORDS = 400  # in one watermark, with all its tiles
_TILES = 3


def split_watermarks(sheet: Sheet) -> tuple[list[Word], list[Line]]:
    """The upright words that are no watermark, and the lines that are."""
    if sheet.scanned or not sheet.words:
        return sheet.words, []
    styles: dict[tuple[str, float, bool], list[Word]] = defaultdict(list)
    for word in sheet.words:
        styles[word.font, word.size, word.faint].append(word)
    usual = median(word.size for word in sheet.words)
    marks = {w for words in styles.values() if _is_watermark(words, sheet, usual) for w in words}
    kept, taken = partition(sheet.words, lambda word: word in marks)
    return kept, [*{line.text: line for line in find_lines(taken, [])}.values()]  # each text once


def split_slanted(sheet: Sheet, em: float) -> tuple[list[Line], list[Line]]:
    """The slanted text that is content, such as a chart's labels, and that which is a watermark."""
    styles: dict[tuple[str, float, bool], list[Word]] = defaultdict(list)
    for word in sheet.slanted:
        styles[word.font, round(word.size), word.faint].append(word)
    labels: list[Line] = []
    marks: list[Line] = []
    for words in styles.values():
        tile = _tile(words)
        is_tiled = len(words) >= _TILES * len(tile)
        if words[0].size > _LARGE * em or is_tiled or (words[0].faint and _repeats(words)):
            marks.append(_as_drawn(tile))
        else:
            labels.append(_as_drawn(words))
    return labels, marks


def _as_drawn(words: list[Word]) -> Line:
    """Slanted words have no common baseline, so they are read in the order of drawing."""
    line = Line.of(words)
    line.text = spell([Piece(" " * word.spaced + word.text) for word in words]).strip()
    return line


def _is_watermark(words: list[Word], sheet: Sheet, usual: float) -> bool:
    """Whether these words, which are all of one style, lie across the page's other text."""
    first = words[0]
    is_large = first.size > _LARGE * usual
    letters = sum(char.isalpha() for word in words for char in word.text) if is_large else 0
    if not (letters > 2 or first.faint) or first.math or len(words) > _MOST_WORDS:
        return False
    own = set(words)
    others = [word for word in sheet.words if word not in own and not word.faint]
    if is_large and letters > 2:
        covered = sum(any(_covers(mark, word) for mark in words) for word in others)
        is_background = first.faint and first.size > _HUGE * usual and len(others) > _FULL_PAGE
        in_body = all(0.25 < word.y / sheet.height < 0.85 for word in words)
        return covered > 2 or (first.faint and covered > 0) or (is_background and in_body)
    sample = words[:: len(words) // 20 + 1]
    crossing = sum(any(_crosses(mark, word) for word in others) for mark in sample)
    return crossing > (0 if _repeats(words) else len(sample) / 2)


def _covers(mark: Word, word: Word) -> bool:
    """Whether a smaller word stands among the letters themselves, not just above or below."""
    is_among = mark.base - 0.6 * mark.size < word.y < mark.base and mark.x0 < word.x < mark.x1
    return is_among and _LARGE * word.size < mark.size and len(word.text) > 1


def _crosses(mark: Word, word: Word) -> bool:
    is_level = abs(mark.base - word.base) < 0.6 * mark.size
    return is_level and mark.x_overlap(word) > 0.8 * mark.size and mark.text != word.text


def _repeats(words: list[Word]) -> bool:
    return min(Counter(word.text for word in words).values()) >= _TILES


def _tile(words: list[Word]) -> list[Word]:
    """The phrase that the words say over and over, or all of them."""
    texts = [word.text for word in words]
    periods = (n for n in range(1, min(len(texts), 30)) if texts[n:] == texts[:-n])
    return words[: next((n for n in periods if len(texts) % n == 0), len(words))]
