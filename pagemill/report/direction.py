"""Which way text runs: the way of most of its words, where a browser would go by the first."""

import html
import re
import unicodedata

_MARKUP = re.compile(r"(<math\b.*?</math>|<code>.*?</code>|<[^<>]*>)", re.DOTALL)
_BLOCK_TAG = re.compile(r"<(/?)(?:p|ul|ol|li|blockquote|table|caption|td|th)\b")
_VOTES = {"L": -1, "R": 1, "AL": 1}  # by a letter's bidirectional class


def direction_of(sanitised_html: str) -> str:
    """For a `dir` attribute. Formulas and code do not count."""
    return _named(sum(map(_lead, _MARKUP.split(sanitised_html)[::2])))


def with_directions(sanitised_html: str) -> str:
    """Each paragraph, list and cell gets its own, if any word runs from right to left."""
    pieces = _MARKUP.split(sanitised_html)
    if not any(1 in _votes(text) for text in pieces[::2]):
        return sanitised_html
    lead, opened = 0, []
    for at, piece in enumerate(pieces):
        if not at % 2:
            lead += _lead(piece)
        elif (tag := _BLOCK_TAG.match(piece)) and not tag[1]:
            opened.append((at, lead))
        elif tag and opened:
            start, before = opened.pop()
            if lead != before:
                pieces[start] = f'{pieces[start][:-1]} dir="{_named(lead - before)}">'
    return "".join(pieces)


def _named(lead: int) -> str:
    return "rtl" if lead > 0 else "ltr" if lead else "auto"


def _lead(text: str) -> int:
    return sum(_votes(text))


def _votes(text: str) -> list[int]:
    """Each word's, by its first letter."""
    votes = []
    for word in html.unescape(text).split():
        classes = map(unicodedata.bidirectional, word)
        votes.append(next((_VOTES[each] for each in classes if each in _VOTES), 0))
    return votes
