"""Whether a paragraph goes on at the top of the next page, and how its two pieces meet."""

import re
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from pagemill.document.blocks import Block, Typography
from pagemill.document.page import Page
from pagemill.document.text import Join
from pagemill.document.wording import (
    COMPOUND_ENDS,
    COMPOUND_HEADS,
    CONJUNCTIONS,
    LEADER,
    LEADS_ON,
    UNSPACED,
    ends_sentence,
    unmarked,
)

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_DIVIDED = re.compile(r"([^\W_]+(?:-[^\W_]+)*)[-‐\xad](\**)$")
_DASH_AT_END = re.compile(r"\S[—–/]$")
_ENUMERATOR = re.compile(r"\(?([a-z]|[ivx]+|\d{1,2})[.)] |\[\w{1,8}\] ")
_LEAST_PROSE = 30  # characters
_SEVERAL_SENTENCES = re.compile(r"\w\w[.!?] \w|[。！？].")
_FULL_STOP = re.compile(r"\b[a-z]{3,}[.!?][\"”’)⁰¹²³⁴-⁹]{0,6} (?=[A-Z“])")
_CLOSED_MARKUP = re.compile(r"(\*+|~~|`)(?=\S).+?(?<=\S)\1|\[.*?\]|\\\(.*?\\\)")
_MARKUP = re.compile(r"[*`\]]|~~|\\\)")
_SIZE_SLACK, _SCAN_SIZE_SLACK = 0.06, 0.25
_LEAST_PART = 4  # letters; shorter words are mostly syllables


class Vocabulary:
    """The words of a document, which tell a compound's hyphen from a page break's."""

    def __init__(self, pages: Sequence[Page]) -> None:
        self._pages = pages

    def has(self, word: str) -> bool:
        return word.lower() in self._words

    @cached_property
    def _words(self) -> set[str]:
        words: set[str] = set()
        for page in self._pages:
            # A page's first word may be the rest of a divided one.
            words.update(*(block.text.lower().split()[1:] for block in page.reading.blocks))
        return {found for word in words for found in _WORD.findall(word)}


def is_cut_in_sentence(head: Block, tail: Block) -> bool:
    """The surest sign: one stops short of a sentence's end, and the other starts in lower case."""
    if not _may_go_on(head, tail):
        return False
    ending, opening = unmarked(head.text[-200:]), unmarked(tail.text[:200])
    return not ends_sentence(ending) and opening[:1].islower() and not _ENUMERATOR.match(opening)


def goes_on(head: Block, tail: Block) -> bool:
    if not _may_go_on(head, tail):
        return False
    if is_cut_in_sentence(head, tail):
        return True
    ending, opening = unmarked(head.text[-400:]), unmarked(tail.text[:400])
    is_prose = len(opening) > 3 * _LEAST_PROSE or ends_sentence(opening)
    if not is_prose or _ENUMERATOR.match(opening) or (tail.style and tail.style.is_indented):
        return False
    if LEADS_ON.search(ending[-12:]) or _DIVIDED.search(ending[-60:]):
        return True
    if tail.text.startswith("**"):  # a run-in heading
        return False
    if not (head.style and tail.style):
        is_long = _SEVERAL_SENTENCES.search(ending) or UNSPACED.match(ending[-1])
        return bool(is_long) and ending[-1].isalpha()
    if head.style.lines < 2 or head.style.font != tail.style.font:
        return False
    # Where paragraphs are indented, one that is not is the rest of another.
    lacks_indent = head.style.is_indented and tail.style.lines > 1 and not ending.endswith(":")
    return not ends_sentence(ending) or (lacks_indent and head.kind == "paragraph")


def split_before_last_sentence(block: Block) -> tuple[Block, Block] | None:
    """None unless it is a paragraph with a full stop outside any emphasis, link or formula."""
    stops = _FULL_STOP.finditer(block.text) if block.kind == "paragraph" else ()
    for stop in reversed(list(stops)):
        first, last = block.text[: stop.end() - 1], block.text[stop.end() :]
        if ends_sentence(first[-40:]) and not _MARKUP.search(_CLOSED_MARKUP.sub("", last)):
            return replace(block, text=first), replace(block, text=last, gap="\n\n")
    return None


def _may_go_on(head: Block, tail: Block) -> bool:
    if head.kind not in ("paragraph", "list_item") or tail.kind != "paragraph":
        return False
    ending = unmarked(head.text[-200:])
    if len(ending) < _LEAST_PROSE // (3 if UNSPACED.search(ending) else 1):
        return False
    if LEADER.search(ending) or LEADER.search(tail.text[:200]):
        return False
    if not (_is_inline(head.text.rpartition("\n")[2]) and _is_inline(tail.text)):
        return False
    if not (head.style and tail.style):
        return True
    is_title = head.style.bold and head.style.lines == 1
    return _is_set_alike(head.style, tail.style) and not (head.style.ends_short or is_title)


def _is_inline(markdown: str) -> bool:
    """Whether it is running text: a quotation, a rule or HTML is parsed as a paragraph too."""
    return not markdown.startswith((">", "|", "---", "===", "    ", "\t", "<div", "</", "```"))


def _is_set_alike(a: Typography, b: Typography) -> bool:
    slack = _SIZE_SLACK if a.font and b.font else _SCAN_SIZE_SLACK
    return abs(a.size - b.size) <= slack * a.size and a.bold == b.bold


def join_text(head: str, tail: str, vocabulary: Vocabulary) -> Join:
    if divided := _DIVIDED.search(head[-60:]):
        first, stars = divided.groups()
        rest = tail.removeprefix(stars)
        if (second := _WORD.match(rest)) and second[0] in CONJUNCTIONS:
            return Join(" ")
        if second and tail.startswith(stars) and _is_one_word(first, second[0], vocabulary):
            return Join("", cut=1 + len(stars), skip=len(stars))
        return Join("", cut=len(stars), skip=len(stars)) if tail.startswith(stars) else Join("")
    is_unspaced = UNSPACED.match(head[-1]) and UNSPACED.match(tail)
    return Join("" if is_unspaced or _DASH_AT_END.search(head[-2:]) else " ")


def _is_one_word(first: str, second: str, vocabulary: Vocabulary) -> bool:
    if vocabulary.has(first + second):
        return True
    if vocabulary.has(f"{first}-{second}") or not (first[-1].islower() and second[0].islower()):
        return False
    before, after = first.rpartition("-")[2].lower(), second.partition("-")[0]
    is_word = {part: len(part) >= _LEAST_PART and vocabulary.has(part) for part in (before, after)}
    has_compound_head = before in COMPOUND_HEADS and len(after) > _LEAST_PART
    return not (has_compound_head or after in COMPOUND_ENDS or all(is_word.values()))
