"""What discovery passes over as no input, and the sentence that accounts for it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pagemill.common.messages import plural
from pagemill.sources.kinds import is_macos_metadata
from pagemill.sources.source import Source

CRAWL_RECORD = "crawl record"  # these are only counted, under the name of their file
_EXTENSION = re.compile(r"\.[a-z0-9]{1,10}$")
_KINDS_SHOWN, _NAMES_SHOWN = 8, 3


class Skipped(NamedTuple):
    """These fields are part of the workspace's format."""

    name: str
    location: str
    kind: str = ""  # such as .docx
    noun: str = "file"
    times: int = 1


OnSkip = Callable[[Skipped], None]


def skipped_file(name: str, location: str, noun: str = "file") -> Skipped:
    if is_macos_metadata(name.rpartition("::")[2]):
        return Skipped(name, location, "macOS metadata", noun)
    extension = _EXTENSION.search(name.lower())
    return Skipped(name, location, extension[0] if extension else "without an extension", noun)


def attachments_of(source: Source) -> Iterator[Skipped]:
    """Its own, and those that it records for the portfolios that hold it."""
    seen = Counter[str]()
    for name in source.attachments:
        seen[name] += 1
        repeat = f"#{seen[name]}" if seen[name] > 1 else ""
        location = f"{source.location}::{name}{repeat}"
        yield skipped_file(f"{source.name}::{name}", location, "attachment")
    if source.portfolio:
        yield from attachments_of(source.portfolio)


class SkipCounter:
    def __init__(self) -> None:
        self._kinds: dict[str, Counter[str]] = defaultdict(Counter)  # by noun
        self._names: dict[str, list[str]] = {}

    def add(self, skipped: Skipped) -> None:
        self._kinds[skipped.noun][skipped.kind] += skipped.times
        names = self._names.setdefault(skipped.noun, [])
        is_example = len(names) < _NAMES_SHOWN and skipped.noun != CRAWL_RECORD
        if is_example and skipped.name not in names:
            names.append(skipped.name)

    def sentences(self) -> list[str]:
        return [self._sentence(noun, kinds) for noun, kinds in self._kinds.items()]

    def _sentence(self, noun: str, kinds: Counter[str]) -> str:
        commonest = kinds.most_common(_KINDS_SHOWN)
        counts = [f"{count:,} {kind}" for kind, count in commonest if kind]
        if rest := kinds.total() - sum(count for _, count in commonest):
            counts.append(f"{rest:,} of other kinds")
        sentence = f"Passed over {plural(kinds.total(), noun)}"
        if counts:
            sentence += f" ({', '.join(counts)})"
        if names := self._names[noun]:
            sentence += ", such as " if kinds.total() > len(names) else ": "
            sentence += ", ".join(names)
        return f"{sentence}."
