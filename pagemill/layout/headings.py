"""Tells a heading from the text of its page. Its level here holds only until assembly."""

import re

from pagemill.layout.lines import Line
from pagemill.layout.spelling import BULLET, CAPTION

_SECTION = re.compile(r"(\d{1,2}(\.\d{1,2})*\.?|[IVX]{1,4}\.|[A-Z]\.(\d\.?)*) +[^\W\d_]")


def heading_level(lines: list[Line], size: float, em: float, *, scanned: bool) -> int:
    """0 if the lines are no heading."""
    text = " ".join(line.text for line in lines)
    if text.isupper() and size < em:  # small capitals are as large as their initials
        size = min(max(word.size for word in lines[0].words), em)
    size /= em
    if len(lines) > 3 + (size > 1.5) or lines[0].apart or not _reads_as_title(text):
        return 0
    section = _SECTION.match(text)
    bold = all(line.bold for line in lines)
    if text[-1] == ":" and lines[0].prose and not bold:  # it leads into a table or list
        return 0
    italic = len(lines) == 1 and all(word.italic for word in lines[0].words[bool(section) :])
    lists_names = "@" in text or text.count(",") + text.count("·") > 1 + bold
    is_sentence = text[-1] == "."
    is_large = size > (1.17 if scanned else 1.1 if bold or section else 1.18)
    is_small = size <= (0.85 if section or text.isupper() else 0.93)
    is_brief = len(text) < 100 and not (is_sentence or is_small or lists_names)
    by_size = (
        is_large and (size > 1.4 or not lists_names) and (size > 1.5 or bold or not is_sentence)
    )
    by_style = is_brief and (bold or (section and (text.isupper() or italic)))
    if not (by_size or by_style):
        return 0
    if section:
        return min(2 + section[1].rstrip(".").count("."), 6)
    return 1 if size > 1.4 else 2 if size > 1.1 or text.isupper() else 3


def _reads_as_title(text: str) -> bool:
    is_wordy = sum(map(str.isalpha, text)) > max(1, 0.55 * len(text.replace(" ", "")))
    is_fragment = text[0].islower() or text[-1] in ",;"
    is_other_kind = CAPTION.match(text) or BULLET.match(text)
    return len(text) < 200 and is_wordy and not (is_fragment or is_other_kind)


def stands_out(lines: list[Line], after: list[Line]) -> bool:
    """A short line in a font of its own, over a paragraph. Many fonts do not say they are bold."""
    line, first = lines[0], after[0]
    if len(lines) > 1 or len(after) < 2 or not first.prose:
        return False
    usual = max((word for x in after[:3] for word in x.words), key=lambda w: len(w.text)).font
    return (
        len(line.text) < 70
        and line.text[0].isupper()
        and line.text[-1].isalnum()
        and "," not in line.text
        and not CAPTION.match(line.text)
        and line.size > 0.95 * first.size
        and abs(line.x0 - first.x0) < 2 * first.size
        and first.base - line.base < 2.6 * first.size
        and not any(word.font == usual or word.math or word.mono for word in line.words)
    )
