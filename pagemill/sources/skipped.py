"""What discovery passes over as no input, and the sentence that accounts for it."""

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from pagemill.sources.kinds import is_macos_metadata
from pagemill.wording import plural

_EXTENSION = re.compile(r"\.[a-z0-9]{1,10}$")
_KINDS_SHOWN, _NAMES_SHOWN = 8, 3


class Skipped(NamedTuple):
    name: str
    kind: str = ""  # such as .docx
    noun: str = "file"
    times: int = 1


OnSkip = Callable[[Skipped], None]


def skipped_file(name: str) -> Skipped:
    if is_macos_metadata(name.rpartition("::")[2]):
        return Skipped(name, "macOS metadata")
    extension = _EXTENSION.search(name.lower())
    return Skipped(name, extension[0] if extension else "without an extension")


class SkipCounter:
    def __init__(self) -> None:
        self._kinds: dict[str, Counter[str]] = {}  # by noun
        self._names: dict[str, list[str]] = {}

    def add(self, skipped: Skipped) -> None:
        self._kinds.setdefault(skipped.noun, Counter())[skipped.kind] += skipped.times
        names = self._names.setdefault(skipped.noun, [])
        if len(names) < _NAMES_SHOWN and skipped.name and skipped.name not in names:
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
