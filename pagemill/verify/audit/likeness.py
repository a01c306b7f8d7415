"""How much a glyph looks like a character, as the standard PDF fonts draw it.

This costs a hundredth of what OCR does, and clears nearly every glyph of an ordinary font.
"""

import string
from functools import cache
from typing import Any

import cv2
import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw
from numpy.typing import NDArray

from pagemill.pdf.png import Pixels
from pagemill.pdf.specimen import Specimen

_FACES = [
    "Helvetica",
    "Helvetica-Bold",
    "Helvetica-Oblique",
    "Times-Roman",
    "Times-Italic",
    "Courier",
]
_RIVALS = string.ascii_letters + string.digits + string.punctuation + "€£¥"
KNOWN = frozenset(bytes(range(33, 256)).decode("cp1252", "ignore")) - set("\x7f\xa0\xad")
_SYMBOLS = "αβγδεζηθλπρστφχψωΓΘΛΠΣΦΨ∆∑∏∫√∞∂∇∈∩∪⊂⊃≤≥≠≈≡−′←↑→↓↔⇒⇔♣♦♥♠⟨⟩"
_IN_SYMBOL_FONT = {"⟨": 0x2329, "⟩": 0x232A}
_DINGBATS = "✓✔✗✘★●■▲▼◆➔➢➤☎✉"
_SIGNS = "•-+=<>()[]{}×÷±©®™§†‡" + _SYMBOLS[_SYMBOLS.index("∑") :] + _DINGBATS
# Characters that only their size, their height on the line or their neighbours tell apart.
_LOOK_ALIKES = (
    "oO0°º",
    "lI1|!iíì",
    ",'’‘`´′",
    '"“”„″',
    "-–—−‐‑_¯一",
    ".·•∙●",
    "xX×",
    "*∗",
    "+十",
    "Σ∑",
    "Δ∆",
    "μµ",
    "~˜∼",
    "^ˆ",
)
_SIDE = 16  # pixels
_BLUR = 0.9
_ASPECT_KEPT = 0.6  # as a power: narrow and wide faces then differ less than "-" and "." do


class Shape:
    def __init__(self, ink: Pixels) -> None:
        self._features = _features(ink)
        self._best = float((_rivals() @ self._features).max())
        self._likenesses: dict[str, float] = {}

    def likeness(self, char: str) -> float:
        """From 0 to 1. It is 0 for a character that no standard font has."""
        if char not in self._likenesses:
            self._likenesses[char] = float((_references_like(char) @ self._features).max())
        return self._likenesses[char]

    def shortfall(self, char: str) -> float:
        """How much more it looks like some other character."""
        return self._best - self.likeness(char)

    def nearest_sign(self) -> str:
        """The sign that it is most like."""
        return max(_SIGNS, key=lambda char: (_references(char) @ self._features).max(initial=0))


def look_alikes(char: str) -> set[str]:
    """Small capitals make the two cases of a letter alike too."""
    cases = {case for case in (char, char.lower(), char.upper()) if len(case) == 1}
    return cases.union(*(group for group in _LOOK_ALIKES if char in group))


def trimmed(ink: Pixels) -> Pixels:
    x, y, width, height = cv2.boundingRect((ink > ink.max() // 3).view(np.uint8))
    return ink[y : y + height, x : x + width]


def _features(ink: Pixels) -> NDArray[np.float32]:
    longest = max(ink.shape)
    rows, columns = (
        2 * max(round((_SIDE / 2 - 1) * (side / longest) ** _ASPECT_KEPT), 1) for side in ink.shape
    )
    top, left = (_SIDE - rows) // 2, (_SIDE - columns) // 2
    square = np.zeros((_SIDE, _SIDE), np.float32)
    small = cv2.resize(ink, (columns, rows), interpolation=cv2.INTER_AREA)
    square[top : top + rows, left : left + columns] = small
    features = cv2.GaussianBlur(square, (0, 0), _BLUR).ravel()
    features -= features.mean()
    return np.asarray(features / (np.linalg.norm(features) or 1), np.float32)


@cache
def _standard_font(face: str) -> tuple[pdfium.PdfDocument, Any]:
    pdf = pdfium.PdfDocument.new()
    return pdf, raw.FPDFText_LoadStandardFont(pdf, face.encode())


def has_reference(char: str) -> bool:
    return len(_references_like(char)) > 1


@cache
def _references(char: str) -> NDArray[np.float32]:
    faces = [*_FACES] * (char in KNOWN) + ["Symbol"] * (char in _SYMBOLS)
    found = []
    for face in faces + ["ZapfDingbats"] * (char in _DINGBATS):
        with Specimen(*_standard_font(face), _IN_SYMBOL_FONT.get(char, ord(char))) as specimen:
            if (ink := specimen.ink()) is not None:
                found.append(_features(trimmed(ink)))
    return np.array(found, np.float32).reshape(-1, _SIDE * _SIDE)


@cache
def _references_like(char: str) -> NDArray[np.float32]:
    nothing = np.zeros(_SIDE * _SIDE, np.float32)
    return np.vstack([nothing, *map(_references, sorted(look_alikes(char)))])


@cache
def _rivals() -> NDArray[np.float32]:
    return np.vstack([_references(char) for char in _RIVALS])
