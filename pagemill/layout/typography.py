"""Notes how a block is set, for the passes that compare it with blocks on other pages."""

from collections import Counter
from collections.abc import Sequence

from pagemill.document import Typography
from pagemill.document.geometry import Box
from pagemill.layout.lines import Line

_INDENT = 0.6  # ems
_ROOM = 4  # ems; ragged lines differ by about a word


def typography(lines: list[Line], *, scanned: bool, backwards: bool) -> Typography:
    letters: Counter[tuple[str, bool]] = Counter()
    for line in lines[:2]:
        for word in line.words:
            letters[word.font, word.italic] += len(word.text)
    font, italic = max(letters, key=letters.__getitem__)
    size = sorted(line.size for line in lines)[len(lines) // 2]
    first, last = lines[0], lines[-1]
    if first.text.isupper() and not scanned:  # small capitals are as large as their initials
        size = max(word.size for word in first.words)
    is_indented, leaves_room = ragged_ends(lines, size, backwards=backwards)
    return Typography(
        size=round(size, 1),
        font="" if scanned else font,
        bold=all(line.bold for line in lines),
        italic=italic,
        lines=len(lines),
        is_indented=is_indented,
        ends_short=leaves_room or (len(lines) == 1 and not last.prose),
    )


def ragged_ends(lines: Sequence[Box], size: float, *, backwards: bool) -> tuple[bool, bool]:
    """Whether the first line is indented, and whether the last leaves room that the others fill."""
    first, second, last = lines[0], lines[min(1, len(lines) - 1)], lines[-1]
    indent = second.x1 - first.x1 if backwards else first.x0 - second.x0
    same_column = [line for line in lines[-4:] if line.x_overlap(last) > 0 or line is last]
    if backwards:
        room = last.x0 - min(line.x0 for line in same_column)
    else:
        room = max(line.x1 for line in same_column) - last.x1
    return indent > _INDENT * size, room > _ROOM * size
