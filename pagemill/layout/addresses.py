"""Tells where a web address goes on in the next line."""

import re
from urllib.parse import unquote

from pagemill.layout.lines import Line

_ADDRESS = re.compile(r"://|www\.|^\W*(https?|ftp):$")
_CUT_AFTER = frozenset("./:?=&#~_%")
_CUT_BEFORE = re.compile(r"[./?=&#~_%]+\w")
_PATH = re.compile(r"[\w%~-]+[./?=&#_][\w%~]|[\w%~-]+/")
_MARKED = re.compile(r"\w[./@]+\w")
_MATCHED = 12  # characters on each side of the break


def address_space(before: str, last: Line, line: Line) -> str | None:
    """What stands between two lines, or None if no address says. `before` ends with `last`."""
    head, tail = before[-300:].rpartition(" ")[2], line.text.partition(" ")[0]
    left, right = last.words[-1], line.words[0]
    if left.link == right.link and _spells(left.link, head, tail):
        return ""
    is_address = bool(_ADDRESS.search(head))
    is_path = left.mono and head.count("/") > 1
    if head.endswith("-") or not (is_address or is_path):
        return None
    is_set_apart = left.mono != right.mono or bool(left.link) != bool(right.link)
    is_another = _ADDRESS.search(tail) or head[-1] + tail[0] == "//"
    if is_set_apart or is_another:
        return " "
    if _CUT_BEFORE.match(tail):
        return "" if is_address else None
    opens_sentence = head[-1] == "." and tail[0].isupper() and "/" not in tail
    is_rest = left.mono or head[-1] == "." or _PATH.match(tail)
    return "" if head[-1] in _CUT_AFTER and is_rest and not opens_sentence else None


def _spells(link: str, head: str, tail: str) -> bool:
    """Whether the two words are the link's own address, and no name that it merely holds."""
    if not (link and _MARKED.search(head + tail)):
        return False
    seam = head[-_MATCHED:].lstrip("(<[") + tail[:_MATCHED].rstrip(".,;)>]")
    return seam in link or seam in unquote(link)
