"""TeX's fonts keep signs and letters where Unicode has control characters, often with no map."""

import re

_LIGATURES = {11: "ff", 12: "fi", 14: "ffi", 15: "ffl"}  # in OT1
_LIGATURES |= {27: "ff", 28: "fi", 29: "fl", 30: "ffi", 31: "ffl"}  # in T1
_PUNCTUATION = {16: "“", 17: "”", 21: "–", 22: "—"}  # in T1
_MATH_FONTS = (
    (re.compile(r"cmmi|lmmathitalic", re.I), "ΓΔΘΛΞΠΣΥΦΨΩαβγδϵζηθικλμνξπρστυϕχ"),
    (
        re.compile(r"cmb?sy|lmmathsymbols", re.I),
        "−·×∗÷⋄±∓⊕⊖⊗⊘⊙◯∘•≍≡⊆⊇≤≥⪯⪰∼≈⊂⊃≪≫≺≻←→↑↓↔↗↘≃⇐⇒⇑⇓⇔↖↙∝′∞∈∋△▽/↦∀∃¬∅ℜℑ⊤⊥"
        "ℵABCDEFGHIJKLMNOPQRSTUVWXYZ∪∩⊎∧∨⊢⊣⌊⌋⌈⌉{}⟨⟩|‖↕⇕\\≀√⨿∇∫⊔⊓⊑⊒§†‡¶♣♢♡♠",
    ),
)
# LaTeX's pictures and Xy-pic are drawn with these, whose glyphs are bits of lines and circles.
DRAWING_FONT = re.compile(
    r"(?:^|\+)(?:linew?10|l?circlew?10|xy(?:dash|line|q?circ|qc|\w*[ab]t(?:ip)?)\d*\b)", re.I
)
_IN_TEXT = re.compile(r"[a-zA-Z]{2}|\d\|\d")


def math_character(code: int, font: str) -> str:
    """What an unmapped code stands for in a mathematical font, or ""."""
    return next((signs[code : code + 1] for name, signs in _MATH_FONTS if name.search(font)), "")


def text_character(code: int, before: str, after: str) -> str:
    """What a code under 32 stands for between these pairs of characters, or "".

    Bitmap fonts have no names, so only the text around it shows that the font is a text font.
    """
    if code in _LIGATURES:
        return _LIGATURES[code] if re.search("[a-z]", before[-1:] + after[:1]) else ""
    return _PUNCTUATION.get(code, "") if _IN_TEXT.search(f"{before}|{after}") else ""
