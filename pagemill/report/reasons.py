"""Documents and pages grouped by what is wrong with them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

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
    wording: tuple[str, ...]  # its reasons' words, between their numbers
    ranges: list[tuple[str, str]]  # the least and the greatest of each of those numbers
    count: int = 0
    examples: list[Example] = field(default_factory=list)  # the first few

    @property
    def title(self) -> str:
        """Such as "only 12–48% of the text"."""
        numbers = [least if least == most else f"{least}–{most}" for least, most in self.ranges]
        return "".join(chain(*zip(self.wording, [*numbers, ""], strict=True)))


class Groups:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, tuple[str, ...]], Group] = {}

    def add(self, status: str, name: str, reason: str, page: int | None = None) -> Group:
        wording, numbers = _generalised(reason)
        group = self._groups.get((status, wording))
        if group is None:
            group = Group(status, wording, [(number, number) for number in numbers])
            self._groups[status, wording] = group
        group.ranges = [
            (min(least, number, key=_size), max(most, number, key=_size))
            for (least, most), number in zip(group.ranges, numbers, strict=True)
        ]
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
def _generalised(reason: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The words and the numbers of a reason, without its page and its quotation."""
    short = _QUOTATION.sub("", _WHICH_PAGE.sub("", reason)) or "no reason was recorded"
    return tuple(_NUMBER.split(short)), tuple(_NUMBER.findall(short))


def _size(number: str) -> tuple[int, str]:
    return len(number.partition(".")[0]), number
