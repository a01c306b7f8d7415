"""What is known of the scripts whose letters join, stack or change places when they are drawn."""

import re
import unicodedata
from itertools import pairwise

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Hebrew, Arabic and their kin; the scripts of India and South-East Asia.
SHAPED = re.compile("[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")
JOINERS = "\u200c", "\u200d"  # they have no width, but belong to the spelling of words
# Vowel signs that are drawn to the left of the consonants that they follow.
LEFT_VOWELS = frozenset("िিেৈਿિେெேைെേൈෙෛေេែៃ")
VIRAMAS = frozenset("्্્୍്්្")  # those that tie two consonants into one shape
# Arabic letters that join no letter after them, and so can only end a ligature.
LIGATURE_ENDS = frozenset("اأإآٱدذرزژوؤةى")

_INDIC = re.compile("[\u0900-\u0eff]")
_SCRIPT = "[\u0900-\u0963\u0970-\u0e4e]"
# Glyphs without a map come out as their numbers, which are Latin letters, digits or signs.
_INTRUDER = re.compile(f"[\u00c0-\u00d6\u0100-\u036f]|{_SCRIPT}[0-9A-Z;<=>@\\\\^`{{|}}~]{_SCRIPT}")
_MOST_MISSPELT = 0.08  # of a page's words in these scripts
_SARA_AM = re.compile("\u0e4d([\u0e48-\u0e4b]?)[\u0e32\u0e33]")
_KEEPS_ITS_ORDER = re.compile(r"[\dA-Za-z]+(?:[.,:/-][\dA-Za-z]+)*|.", re.DOTALL)


def is_rtl(text: str) -> bool:
    """Whether most of its letters read from right to left."""
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def as_seen(word: str) -> list[str]:
    """Its parts from left to right: a right-to-left word's letters come one by one."""
    return _KEEPS_ITS_ORDER.findall(word)[::-1] if RIGHT_TO_LEFT.search(word) else [word]


def compose_thai(text: str) -> str:
    """Sara am is drawn as two glyphs, with any tone mark between them."""
    return _SARA_AM.sub("\\1\u0e33", text) if "\u0e4d" in text else text


def has_broken_clusters(text: str) -> bool:
    """Whether many words of an Indic or Thai text could not be spelt so in any language.

    A producer that writes no ActualText maps each glyph to the first cluster that it met it in.
    """
    words = [word for word in text.split() if _INDIC.search(word)] if _INDIC.search(text) else []
    misspelt = sum(bool(_INTRUDER.search(word)) or _has_two_vowels(word) for word in words)
    return misspelt > max(2, _MOST_MISSPELT * len(words))


def _has_two_vowels(word: str) -> bool:
    """On one consonant. The two halves of one vowel compose."""
    signs = ("VOWEL SIGN" in unicodedata.name(c, "") for c in unicodedata.normalize("NFC", word))
    return any(first and second for first, second in pairwise(signs))
