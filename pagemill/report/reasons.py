"""Documents and pages grouped by what is wrong with them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from pagemill.workspace.ledger import Entry

MOST_LISTED = 20
_ORDER = ("failed", "partial", "fallback", "suspect", "filtered", "empty")
_WHICH_PAGE = re.compile(r"(?:^|(?<=; ))page \d+(?: \(and \d+ more\))?: ")
_QUOTATION = re.compile(r""": ["'].*| \(.*\.\.\.\)$""", re.DOTALL)
_NUMBER = re.compile(r"\d+(?:[,.]\d+)*")


@dataclass(frozen=True)
class Example:
    name: str
    reason: str
    page: int | None = None


@dataclass
class Group:
    status: str
    title: str
    count: int = 0
    examples: list[Example] = field(default_factory=list)  # the first few


class Groups:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], Group] = {}

    def add(self, status: str, name: str, reason: str, page: int | None = None) -> Group:
        short, kind = _generalised(reason)
        group = self._groups.get((status, kind))
        if group is None:
            group = self._groups[status, kind] = Group(status, short)
        elif group.title != short:
            group.title = kind
        group.count += 1
        if len(group.examples) < MOST_LISTED:
            group.examples.append(Example(name, reason, page))
        return group

    def ranked(self) -> list[Group]:
        """The most severe first, then the largest."""
        return sorted(self._groups.values(), key=lambda g: (_ORDER.index(g.status), -g.count))


def group_documents(entries: Iterable[Entry], *statuses: str) -> list[Group]:
    groups = Groups()
    for entry in sorted((e for e in entries if e.status in statuses), key=lambda e: e.number):
        groups.add(entry.status, entry.name, entry.reason)
    return groups.ranked()


@lru_cache(maxsize=1024)
def _generalised(reason: str) -> tuple[str, str]:
    """The reason without its page number and quotation, and that again without its figures."""
    short = _QUOTATION.sub("", _WHICH_PAGE.sub("", reason)) or "no reason was recorded"
    return short, _NUMBER.sub("…", short)
