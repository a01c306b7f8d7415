"""Tells kinds of text apart by their tokens: prose, mathematics, addresses and marks."""

import re

from pagemill.verify.repair.tokens import Tokenized, is_comparable

PASSAGE = 12  # tokens: more than a label, and too many to be missing for some reason of layout

_PROSE_WORDS = 4
_MATH = re.compile("[=^_{}\u2200-\u2211\u2213-\u22ff\u27c0-\u27ef\U0001d400-\U0001d7ff]")
_GREEK = re.compile("[\u0370-\u03ff]")
_RAISED = re.compile("[⁰¹²³⁴-⁹₀-₉, ⁻]+")
_STRUCK = re.compile("~~|<del>")
_SHIFTED_DIGIT = re.compile(r"\d<su[bp]>")
_UNMAPPED = re.compile("[\ue000-\uf8ff\ufffd]")
_ADDRESS = re.compile(r"://|www\.|@\w|\b10\.\d{4,}/")


def is_word(key: str) -> bool:
    """An ideograph is a word. A letter on its own may be a variable, or a list's marker."""
    return key.isalpha() and (len(key) > 1 or key >= "\u3040")


def is_figure(key: str) -> bool:
    """A number too long to be a footnote's mark or a list's."""
    return len(key) > 2 and key[0].isdigit()


def has_substance(text: Tokenized, span: range) -> bool:
    return any(is_word(text.keys[at]) or text.tokens[at].is_number for at in span)


def is_prose(text: Tokenized, span: range) -> bool:
    keys = text.keys[span.start : span.stop]
    words = [key for key in keys if is_word(key) and len(key) != 2]
    return len(words) >= _PROSE_WORDS and 2 * sum(map(len, words)) > sum(map(len, keys))


def is_math(text: Tokenized, span: range) -> bool:
    """Whether it is, or touches, a formula set as text, which has many right spellings."""
    if not span or is_address(text, span):
        return False
    around = text.lead(span[0]) + text.text(span) + text.trail(span[-1])
    lone_greek = any(len(text.keys[at]) < 3 and _GREEK.search(text.keys[at]) for at in span)
    return lone_greek or bool(_MATH.search(around))


def is_raised(text: Tokenized, span: range) -> bool:
    source = text.block_of(span[0]).markdown
    start, end = text.extent(span)
    return bool(_RAISED.fullmatch(source, start, end)) or source.endswith(("<sup>", "[^"), 0, start)


def is_address(text: Tokenized, span: range) -> bool:
    """Whether it begins inside a URL, an e-mail address or a DOI."""
    source, start = text.masked[text.segment_of(span[0]).block], text.tokens[span[0]].start
    begin = max(source.rfind(" ", 0, start), source.rfind("\n", 0, start)) + 1
    return bool(_ADDRESS.search(source[begin : start + 1] + source[start + 1 :].partition(" ")[0]))


def loses_meaning(text: Tokenized, span: range) -> bool:
    """Whether it would say something else without its markup, as struck or raised text would."""
    source = text.block_of(span[0]).markdown
    return bool(_STRUCK.search(source) or _SHIFTED_DIGIT.search(source, *text.extent(span)))


def is_literal(text: Tokenized, span: range) -> bool:
    """Whether its characters can be taken as they stand, and copied."""
    keys = text.keys[span.start : span.stop]
    return all(map(is_comparable, keys)) and not _UNMAPPED.search(text.text(span))
