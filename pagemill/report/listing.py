"""The documents that the report lists, and its groups of what is wrong in the same way."""

import heapq
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from pagemill.settings import Settings
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

_URGENCY = {"failed": 0, "partial": 1, "pending": 3}
_FLAGGED, _SOUND = 2, 4
MOST_LISTED = 20
_ORDER = ("failed", "partial", "fallback", "suspect", "filtered", "empty")
_WHICH_PAGE = re.compile(r"(?:^|(?<=; ))page \d+(?: \(and \d+ more\))?: ")
_QUOTATION = re.compile(r""": ["'].*| \(.*\.\.\.\)$""", re.DOTALL)
_NUMBER = re.compile(r"\d+(?:[,.]\d+)*")


def problems_first(entries: Iterable[Entry], most: int) -> list[Entry]:
    def rank(entry: Entry) -> tuple[int, int]:
        otherwise = _FLAGGED if entry.result and entry.result.flagged else _SOUND
        return _URGENCY.get(entry.status, otherwise), entry.number

    return heapq.nsmallest(most, entries, key=rank)


def workspace_address(store: Store, settings: Settings, output: Path | None) -> str:
    """What goes before a file's quoted path in a link. `output` is a report's place outside it."""
    if output is None:
        return ""
    if store.local:
        return quote(os.fsencode(os.path.relpath(store.local, output.resolve().parent))) + "/"
    scheme, _, path = store.url.partition("://")
    if scheme != "s3":
        return f"{scheme}://{quote(path, safe='/:@')}/"
    if endpoint := settings.workspace_endpoint_url or os.environ.get("AWS_ENDPOINT_URL"):
        return f"{endpoint.rstrip('/')}/{quote(path)}/"
    bucket, slash, prefix = f"{path}/".partition("/")
    return f"https://{bucket}.s3.amazonaws.com{slash}{quote(prefix)}"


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
