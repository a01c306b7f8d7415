"""Flags the formulas whose glyphs the page does not state: those of a scan, or of a picture.

OCR reads one row of letters, and so makes x² into x2 and drops a fraction's bar.
"""

import re
from collections.abc import Sequence

from pagemill.layout.lines import Line, joined_text

UNREAD = "a formula was read as plain letters"

_LETTER = r"(?<![^\W\d])[A-Za-zα-ωΓ-Ω](?![^\W\d]{2})"
_SIGN = re.compile(r"[∑∏∫∮√∇∈∀∃]|∂[^\W\d]")
# A letter that is related to a term which is more than a number, as n = 12 is not.
_EQUATION = re.compile(rf"{_LETTER}[^\s=]{{0,8}} ?[=≤≥≈≠] ?[-−+\d.(\[/]{{0,20}}{_LETTER}")
_SUM = re.compile(r"= ?[^=]{0,40}\w[)²³]? ?[+−×/^] ?[\w(]")
_CODE = re.compile(r"://|[=!<>]=|;$|\w_\w|[\"@]|\w\.[a-z]{2}")
_WORD = re.compile(r"\b(?!sin|cos|tan|log|exp|lim)[^\W\d_]{3,}")
_IN_TEXT = {char: f"\\{char}" for char in "#$%&_{}"} | dict.fromkeys("\\^~", " ")


def has_unread_formula(line: Line, *, scanned: bool) -> bool:
    """Words that OCR found in a picture have no font, and nor have TeX's old bitmap fonts."""
    if not scanned and line.words[0].font:
        # Sideways text is not parsed, and nor is a page of very many glyphs.
        loose = [word.text for word in line.words if word.math and not word.formula]
        return sum(len(text) < 3 and text.isalpha() and text != "µ" for text in loose) > 3
    if any(word.formula for word in line.words):
        return False
    text = line.text[:500]
    is_sum = _SUM.search(text) and re.search(_LETTER, text)
    return bool(
        _SIGN.search(text) or ((is_sum or _EQUATION.search(text)) and not _CODE.search(text))
    )


def as_display(lines: Sequence[Line], *, scanned: bool) -> str:
    """The LaTeX that keeps a block's letters, if it is nothing but such a formula. Or else ""."""
    if not any(has_unread_formula(line, scanned=scanned) for line in lines):
        return ""
    text = joined_text(lines)
    if 4 * sum(map(len, _WORD.findall(text))) > len(text):
        return ""
    return f"\\[\\text{{{text.translate(str.maketrans(_IN_TEXT))}}}\\]"
