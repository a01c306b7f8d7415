"""Tells where a web address goes on in the next line."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import pairwise
from urllib.parse import unquote

from pagemill.document.wording import LEADS_ON
from pagemill.layout.lines import Line

_ADDRESS = re.compile(r"://|www\.|^\W*(https?|ftp):$")
_CUT_AFTER = frozenset("./:?=&#~_%")
_CUT_BEFORE = re.compile(r"[./?=&#~_%]+\w")
_PATH = re.compile(r"[\w%~-]+[./?=&#_][\w%~]|[\w%~-]+/")
_MARKED = re.compile(r"\w[./@]+\w")
_MATCHED = 12  # characters on each side of the break


class Break(Enum):
    """Where a line's end falls in an address."""

    INSIDE = auto()
    AFTER = auto()
    UNSURE = auto()  # the two words stay apart, and the page is flagged


def address_break(before: str, last: Line, line: Line) -> Break | None:
    """None if no address says what stands between two lines. `before` ends with `last`."""
    head, tail = before[-300:].rpartition(" ")[2], line.text.partition(" ")[0]
    left, right = last.words[-1], line.words[0]
    if left.link == right.link and _spells(left.link, head, tail):
        return Break.INSIDE
    is_address = bool(_ADDRESS.search(head))
    is_path = left.mono and head.count("/") > 1
    if head.endswith("-") or not (is_address or is_path):
        return None
    is_set_apart = left.mono != right.mono or bool(left.link) != bool(right.link)
    is_another = _ADDRESS.search(tail) or head[-1] + tail[0] == "//"
    if is_set_apart or is_another:
        return Break.AFTER
    if _CUT_BEFORE.match(tail):
        return Break.INSIDE if is_address else None
    opens_sentence = head[-1] == "." and tail[0].isupper() and "/" not in tail
    is_rest = left.mono or head[-1] == "." or _PATH.match(tail)
    if head[-1] in _CUT_AFTER and is_rest and not opens_sentence:
        return Break.INSIDE
    if head[-1] != "/":
        return None
    may_be_rest = tail[0].isalnum() and not LEADS_ON.fullmatch(f" {tail.lower()}")
    return Break.UNSURE if may_be_rest and not left.link else Break.AFTER


def unsure_breaks(lines: Sequence[Line]) -> Iterator[Line]:
    """The lines that end in an address which may or may not go on."""
    before = ""
    for last, line in pairwise(lines):
        before += last.text
        found = address_break(before, last, line)
        if found is Break.UNSURE:
            yield last
        before = before if found is Break.INSIDE else ""


def _spells(link: str, head: str, tail: str) -> bool:
    """Whether the two words are the link's own address, and no name that it merely holds."""
    if not (link and _MARKED.search(head + tail)):
        return False
    seam = head[-_MATCHED:].lstrip("(<[") + tail[:_MATCHED].rstrip(".,;)>]")
    return seam in link or seam in unquote(link)
