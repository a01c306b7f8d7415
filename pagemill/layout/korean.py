"""Whether a line of Korean ends in a space or inside a word: it may be broken at any syllable.

The file may say so, or the lines' lengths may. Otherwise grammar tells, as particles and endings
close a word and never open one.
"""

import re
import unicodedata
from collections.abc import Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from pagemill.layout.lines import Line

_HEAD, _TAIL = re.compile("[가-힣]+$"), re.compile("[가-힣]+")
_TWO_SYLLABLES = re.compile("[가-힣][가-힣 ]")

_PARTICLE = (
    "에서|에게|께서|으로|부터|까지|보다|처럼|마다|조차|이나|이며|이고|이다|이라|라고|라는|로서|로써"
    "|[은는이가을를의에와과도만로들]"
)
# What makes a verb or an adjective of a noun, with any ending.
_VERB = "(?:[하되]|시키|스럽|드[리립])[가-힣]*|[한할함합해했된될됨됩돼됐][가-힣]*"
_ENDING = (
    "[었았였겠셨][가-힣]*|[습입]?니[다까]|십시오|[세어아에예]?요|으[며면나니므][가-힣]?|므로|면서|지만"
    "|도록|거나|는데|[어아여][야서도]?|려[고는면]|다[고는면]?|[며면고게지기서써터야록나니인적]"
)
_SUFFIXES = re.compile(f"(?:{_ENDING})?(?:{_PARTICLE}){{0,3}}")
_AFTER_STEM = re.compile(f"(?:{_VERB}|{_ENDING}|적[이인으][가-힣]*)?(?:{_PARTICLE}){{0,3}}")
_CLOSES = re.compile(
    ".(?:[을를는며]|에서|에게|으로|부터|까지|니다|므로|도록|거나|지만|면서|[하되]여야|[하되][고면])$"
)
_MAY_CLOSE = re.compile(".[은이가의에와과도로고한할된될서게여어면야나인른운런던히해]$")
# Words of one syllable, and those that are also particles or endings when they follow a noun.
_SHORT_WORDS = frozenset("수및등그이더또각때중후전한할될된것안못잘첫두세네몇약총본제내뒤간")
_OPENS = re.compile(
    f"(?:및|또[는한]|그리고|그러나|[수등때것]|경우|따[라른]|[대위관의통][한해]|[대위관의통]하여)(?:{_PARTICLE})*"
    "|[있없않][가-힣]+"
)

_LEAST_ROOM = 1.45  # ems: for a space and a syllable
_STRAY = 0.15  # of the lines, which a picture or an indent may shorten
_NEAR = 8  # lines that show where the column ends


class Joint(NamedTuple):
    is_space: bool
    is_sure: bool = True


def korean_joints(lines: Sequence[Line], known: Set[str]) -> dict[Line, Joint]:
    """For each line that begins with a syllable after a line that ends with one."""
    pairs = [
        (a, b) for a, b in pairwise(lines) if "가" <= b.text < "\ud7a4" and _HEAD.match(a.text[-1])
    ]
    if not pairs:
        return {}
    if any(line.words[0].spaced for line in lines[1:]):  # the file keeps its spaces there
        return {line: Joint(line.words[0].spaced) for _, line in pairs}
    roomy = _with_room(lines)
    # Punctuation, numbers and Latin words take a syllable along to the next line.
    proofs = sum(
        last in roomy and _TWO_SYLLABLES.match(line.text) is not None for last, line in pairs
    )
    keeps_words_whole = proofs > _STRAY * len(pairs)
    return {
        line: Joint(True) if keeps_words_whole else joint_of(last.text, line.text, known)
        for last, line in pairs
    }


def _with_room(lines: Sequence[Line]) -> set[Line]:
    """Those that had room for another syllable, at their ends or in stretched spaces."""
    spaces = {
        line: [gap for a, b in pairwise(line.words) if (gap := b.x0 - a.x1) > 0.15 * line.size]
        for line in lines
    }
    narrowest = min((gap for gaps in spaces.values() for gap in gaps), default=0)
    roomy = set()
    for at, line in enumerate(lines):
        near = lines[max(at - _NEAR, 0) : at + _NEAR]
        right = max(other.x1 for other in near if other.x_overlap(line) > 0 or other is line)
        room = right - line.x1 + sum(gap - narrowest for gap in spaces[line])
        if room > _LEAST_ROOM * line.size:
            roomy.add(line)
    return roomy


def joint_of(line: str, following: str, known: Set[str]) -> Joint:
    """By the words alone. `known` has those that stand whole elsewhere on the page."""
    ending, opening = _HEAD.search(line[-30:]), _TAIL.match(following[:30])
    if not (ending and opening):
        return Joint(True)
    head, tail = ending[0], opening[0]
    if head + tail in known:
        return Joint(False)
    # "수" and "등" are also the last syllables of nouns, but not after a verb's ending.
    may_be_rest = tail[0] in "수등" and not (_MAY_CLOSE.search(head) or _ends_in_rieul(head))
    if _OPENS.fullmatch(tail) and not may_be_rest:
        return Joint(True)
    is_closed = _CLOSES.search(head)
    if _SUFFIXES.fullmatch(tail) and not (is_closed and tail[0] in _SHORT_WORDS):
        return Joint(False)
    if is_closed:
        return Joint(True)
    if _AFTER_STEM.fullmatch(tail):
        is_own_word = len(head) > 2 and _MAY_CLOSE.search(head) and len(tail) > 1
        return Joint(bool(is_own_word), is_sure=not _MAY_CLOSE.search(head))
    has_stem = not _AFTER_STEM.fullmatch(tail[1:])  # of two syllables or more
    if len(head) > 1:
        return Joint(bool(_MAY_CLOSE.search(head)) or has_stem, is_sure=False)
    is_rest = any(word.startswith(head + tail[0]) for word in known)
    is_word = head in _SHORT_WORDS or line[-2:-1].isdecimal()  # or the unit of a number
    return Joint(is_word and has_stem and not is_rest, is_sure=is_rest)


def _ends_in_rieul(word: str) -> bool:
    return unicodedata.normalize("NFD", word).endswith("\u11af")
