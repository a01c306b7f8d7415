"""What is known of the scripts whose letters join, stack or change places when they are drawn."""

import re

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066d-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Hebrew, Arabic and their kin; the scripts of India and South-East Asia.
SHAPED = re.compile("[\u0590-\u109f\u1780-\u17ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Vowel signs that are drawn to the left of the consonants that they follow.
LEFT_VOWELS = frozenset("िিেৈਿિେெேைെേൈෙෛေេែៃ")
VIRAMAS = frozenset("्্્୍്්្")  # those that tie two consonants into one shape
# Arabic letters that join no letter after them, and so can only end a ligature.
LIGATURE_ENDS = frozenset("اأإآٱدذرزژوؤةى")

_SARA_AM = re.compile("\u0e4d([\u0e48-\u0e4b]?)[\u0e32\u0e33]")


def compose_thai(text: str) -> str:
    """Sara am is drawn as two glyphs, with any tone mark between them."""
    return _SARA_AM.sub("\\1\u0e33", text)
