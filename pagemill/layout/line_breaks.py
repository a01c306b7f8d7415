"""How a line goes on in the next: whose hyphen it ends in, and whether a web address is cut."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

from pagemill.document.wording import (
    COMPOUND_ENDS,
    COMPOUND_HEADS,
    CONJUNCTIONS,
    LEADS_ON,
    UNSPACED,
)
from pagemill.layout.lines import Line, joined_text

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_LEADER = re.compile(r"\s*(?:[.·…] ?){4,}\s*")
_DOTS = re.compile(r"[.·…](?: ?[.·…]){3}")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"([^\W_]+(?:-[^\W_]+)*)[-‐¬]$")
_ADDRESS = re.compile(r"://|www\.|\w@\w")
_SIGN = re.compile(r"(?:[=<>≤≥≈:]|\b(?:of|to|at|by|is|was|from|about|below|above|than)) [-–−]$")
_ENGLISH = frozenset(["the", "of", "and", "that", "with", "for", "this", "are"])
# These make one word with what follows, unless the author means another: re-sign, un-ionized.
_PREFIXES = frozenset(["re", "co", "un", "de", "pre"])
# These are words too, but at the end of a line they are nearly always syllables.
_JOINING = re.compile("con|dis|in|inter|multi|out|over|per|pro|sub|super|trans|un|under")
_ENDING = re.compile("able|age|ally|ant|ate|ing|ism|ity|less|ness|ted|ter|ting")
_LEAST_PART = 3  # letters; shorter words are mostly syllables

_WEB_ADDRESS = re.compile(r"://|www\.|^\W*(https?|ftp):$")
_CUT_AFTER = frozenset("./:?=&#~_%")
_CUT_BEFORE = re.compile(r"[./?=&#~_%]+\w")
_PATH = re.compile(r"[\w%~-]+[./?=&#_][\w%~]|[\w%~-]+/")
_MARKED = re.compile(r"\w[./@]+\w")
_MATCHED = 12  # characters on each side of the break

# Where a line's end falls in an address. If unsure, the words stay apart and the page is flagged.
Break = Literal["inside", "after", "unsure"]


def vocabulary(lines: Sequence[Line]) -> set[str]:
    """The words of a page, which tell a compound's hyphen from a line break's."""
    known = set(_WORD.findall(joined_text(lines).lower()))
    divided = [
        (head[1], end[0])
        for line, after in pairwise(sorted(lines, key=lambda line: line.order))
        if (head := _broken_word(line.text)) and (end := _WORD.match(after.text))
        if _is_break(head[1], after.text, known)
    ]
    # Where lines are ragged and no other word is divided, these were not divided either.
    prefixed = all(head.lower() in _PREFIXES and _is_english(end, known) for head, end in divided)
    if divided and prefixed and _is_ragged(lines):
        known.update(f"{head}-{end}".lower() for head, end in divided)
    return known


def unwrap(texts: Iterable[str], known: Set[str]) -> str:
    """The lines of a paragraph as one."""
    parts: list[str] = []
    for text in filter(None, texts):
        if parts:
            cut, space = joint(parts[-1], text, known)
            parts[-1] = parts[-1][: len(parts[-1]) - cut] + space
        parts.append(text)
    return _LEADER.sub(" ... ", "".join(parts)).strip()


def find_leaders(text: str) -> list[re.Match[str]]:
    """The rows of dots, with the spaces around them."""
    return list(_LEADER.finditer(text)) if _DOTS.search(text) else []


def joint(line: str, following: str, known: Set[str]) -> tuple[int, str]:
    """How many characters to drop from the end of a line, and what to put before the next."""
    if head := _broken_word(line):
        in_address = _ADDRESS.search(line.rpartition(" ")[2])
        if not in_address and _is_break(head[1], following, known):
            return 1, ""
        return 0, " " * (following.partition(" ")[0] in CONJUNCTIONS)
    if line.endswith("_-") and following[0].isalpha():
        return 1, ""
    is_unspaced = UNSPACED.match(line[-1]) and UNSPACED.match(following)
    ends_in_dash = line[-1] in "—–/-‐" and line[-2:-1].strip() not in ("", "-")
    in_identifier = line[-1] == "_" and line[-2:-1].isalnum() and following[0].isalnum()
    ends_in_sign = following[0].isdecimal() and _SIGN.search(line[-12:])
    return 0, "" if is_unspaced or ends_in_dash or ends_in_sign or in_identifier else " "


def _broken_word(line: str) -> re.Match[str] | None:
    return _BROKEN.search(line[-60:]) if line.endswith(("-", "‐", "¬")) else None


def _is_break(head: str, following: str, known: Set[str]) -> bool:
    """Whether the hyphen after `head` is there only because the line ends."""
    found = _WORD.match(following)
    if not found or not head[-1].isalpha():
        return False
    end = found[0]
    if f"{head}{end}".lower() in known:
        return True
    if f"{head}-{end}".lower() in known or end in CONJUNCTIONS:
        return False
    first, second = head.rpartition("-")[2], end.partition("-")[0]
    has_digits = not first.isalpha() or following[len(end) : len(end) + 1].isdecimal()
    if (first.isupper() and has_digits) or second[0].isupper() != first[-1].isupper():
        return False
    in_chain = "-" in head + end
    if first.istitle() and len(second) == _LEAST_PART and not in_chain:  # as in a name
        return first.lower() not in COMPOUND_HEADS
    return len(first) > 1 and not _is_compound(first.lower(), second.lower(), known, in_chain)


def _is_compound(first: str, second: str, known: Set[str], in_chain: bool) -> bool:
    is_syllable = _JOINING.fullmatch(first) or _ENDING.fullmatch(second)
    if second in COMPOUND_ENDS and not is_syllable:
        return True
    if first in COMPOUND_HEADS and len(second) > 4:
        return True
    if is_syllable or _is_english(first + second, known):
        return False
    long_enough = in_chain or min(len(first), len(second)) >= _LEAST_PART
    return long_enough and _is_english(first, known) and _is_english(second, known)


def _is_english(word: str, known: Set[str]) -> bool:
    """Whether the page is in English, and this is a word of that language."""
    return bool(word) and len(_ENGLISH & known) > 1 and word in _dictionary()


@cache
def _dictionary() -> "SpellChecker":
    from spellchecker import SpellChecker

    return SpellChecker(language="en")


def _is_ragged(lines: Sequence[Line]) -> bool:
    """Justified lines end where the line before does."""
    pairs = list(pairwise(line for line in lines if line.prose))
    flush = sum(abs(a.x1 - b.x1) < 0.05 * a.size for a, b in pairs)
    return 4 * flush < len(pairs)


def address_break(before: str, last: Line, line: Line) -> Break | None:
    """None if no address says what stands between two lines. `before` ends with `last`."""
    head, tail = before[-300:].rpartition(" ")[2], line.text.partition(" ")[0]
    left, right = last.words[-1], line.words[0]
    if left.link == right.link and _spells(left.link, head, tail):
        return "inside"
    is_address = bool(_WEB_ADDRESS.search(head))
    is_path = left.mono and head.count("/") > 1
    if head.endswith("-") or not (is_address or is_path):
        return None
    is_set_apart = left.mono != right.mono or bool(left.link) != bool(right.link)
    is_another = _WEB_ADDRESS.search(tail) or head[-1] + tail[0] == "//"
    if is_set_apart or is_another:
        return "after"
    if _CUT_BEFORE.match(tail):
        return "inside" if is_address else None
    opens_sentence = head[-1] == "." and tail[0].isupper() and "/" not in tail
    is_rest = left.mono or head[-1] == "." or _PATH.match(tail)
    if head[-1] in _CUT_AFTER and is_rest and not opens_sentence:
        return "inside"
    if head[-1] != "/":
        return None
    may_be_rest = tail[0].isalnum() and not LEADS_ON.fullmatch(f" {tail.lower()}")
    return "unsure" if may_be_rest and not left.link else "after"


def unsure_breaks(lines: Sequence[Line]) -> Iterator[Line]:
    """The lines that end in an address which may or may not go on."""
    if not any(line.text.endswith("/") for line in lines[:-1]):
        return
    before = ""
    for last, line in pairwise(lines):
        before += last.text
        found = address_break(before, last, line)
        if found == "unsure":
            yield last
        before = before if found == "inside" else ""


def _spells(link: str, head: str, tail: str) -> bool:
    """Whether the two words are the link's own address, and no name that it merely holds."""
    if not (link and _MARKED.search(head + tail)):
        return False
    seam = head[-_MATCHED:].lstrip("(<[") + tail[:_MATCHED].rstrip(".,;)>]")
    return seam in link or seam in unquote(link)
