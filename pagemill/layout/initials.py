"""Mends what stands at the start of lines: drop caps, and bullets from symbol fonts."""

from collections import defaultdict
from itertools import pairwise

from pagemill.document.geometry import Word

_NO_BULLETS = frozenset("$€£¥§¶<>=+±#%&*†‡/\\|{}[]()\"'“‘«„¿¡.,:;~≤≥×©®☐☒—–-")
# "A" and "I" are words too, and files draw no space after a drop cap.
_AFTER = {
    "I": frozenset(
        ["am", "was", "have", "had", "think", "remember", "first", "never", "once", "grew"]
    ),
    "A": frozenset(
        [
            "few",
            "new",
            "good",
            "great",
            "recent",
            "year",
            "decade",
            "century",
            "lot",
            "number",
            "small",
            "large",
        ]
    ),
}


def set_bullets(words: list[Word]) -> list[Word]:
    """A sign of another font that opens several lines is a bullet with a wrong code."""
    lettered = {word.font for word in words if len(word.text) > 1 or word.math}
    signs: dict[tuple[str, str], list[Word]] = defaultdict(list)
    for at, (sign, after) in enumerate(pairwise(words)):
        if (
            len(sign.text) == 1
            and sign.font != after.font
            and (sign.text < "\u0100" or sign.text >= "\ue000")
            and sign.text not in _NO_BULLETS
            and not (sign.math or (sign.text.isalnum() and sign.font in lettered))
            and not sign.text.isdigit()
            and (not at or abs(words[at - 1].base - sign.base) > 0.7 * after.size)
            and 0.2 < (after.x0 - sign.x1) / after.size < 3
            and abs(sign.base - after.base) < 0.25 * after.size
            and after.text[0].isalpha()
        ):
            signs[sign.font, sign.text].append(sign)
    for found in signs.values():
        if len(found) > 1:
            for sign in found:
                sign.text = "•"
    return words


def set_drop_caps(words: list[Word]) -> list[Word]:
    """Shrinks each large initial, and sets it on the first of the lines that it spans."""
    return [
        _lowered(word, words)
        if word.size > 16 and len(word.text.lstrip("“\"‘'«")) == 1 and word.text.isupper()
        else word
        for word in words
    ]


def _lowered(cap: Word, words: list[Word]) -> Word:
    beside = [
        word
        for word in words
        if 1.9 * word.size < cap.size
        and -0.6 * word.size < word.x0 - cap.x1 < 1.6 * word.size
        and cap.y0 - 0.3 * word.size < word.y < cap.base + 0.2 * word.size
    ]
    first = min(beside, key=lambda word: word.y + word.x0 / 9, default=None)
    if not first or not (first.text.islower() or first.text.isupper() or first.text[0] in "’'"):
        return cap
    first.spaced = first.text.lower() in _AFTER.get(cap.text, ())
    for word in beside:  # so that the lines beside it do not pass for indented ones
        if word.y > first.y1 and word.x0 < first.x0 + first.size:
            word.x0 = cap.x0
    right = first.x0 - 0.3 * first.size * first.spaced
    return Word(cap.x0, first.y0, right, first.y1, cap.text, first.size, first.base, first.order)
