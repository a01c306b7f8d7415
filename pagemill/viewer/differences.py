"""Where two readings of a page differ, word by word. Markup and spacing do not count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel

from pagemill.config.recipe import ADOPTED
from pagemill.document import Block, Page, parse_blocks
from pagemill.document.inline import plain_text

UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Han, in which each character is a word
_PUNCTUATION = r"!-/:-@\[-`{-~"
_CONTEXT_WORDS = 14
_WORD = re.compile(rf"(?:[^\s{_PUNCTUATION}{UNSPACED}]+(?:[.,]\d+)*|\S)\s*")


class Run(NamedTuple):
    """Words that both readings have, or else each one's own."""

    shared: str = ""
    kept: str = ""
    other: str = ""

    @property
    def folded(self) -> tuple[str, str, str]:
        """Its shared words as a beginning, a middle that need not be shown, and an end."""
        words = _WORD.findall(self.shared)
        if len(words) < 3 * _CONTEXT_WORDS:
            return self.shared, "", ""
        first, last = _CONTEXT_WORDS, -_CONTEXT_WORDS
        return "".join(words[:first]), "".join(words[first:last]), "".join(words[last:])


@dataclass(frozen=True)
class Comparison:
    kept: str  # the readers' names
    other: str
    note: str  # how the other reading came about
    runs: list[Run]
    blocks: list[Block]  # of the other reading
    repairs: int = 0  # that it needed, if that is known

    @property
    def count(self) -> int:
        return sum(not run.shared for run in self.runs)


def comparisons(page: Page, under_other_recipes: list[Page]) -> Iterator[Comparison]:
    """With each other reading that the checkpoints hold."""
    reader, text = _reader(page), page.reading.text
    for other in page.others:
        note = f"set aside because {other.doubt}" if other.doubt else "set aside"
        yield Comparison(
            reader, other.model, note, compare(text, other.text), parse_blocks(other.text)
        )
    for earlier in under_other_recipes:
        if earlier.reading.text:
            note = "from a run with other settings"
            runs, own = compare(text, earlier.reading.text), earlier.reading
            yield Comparison(reader, _reader(earlier), note, runs, own.blocks, len(own.repairs))


def compare(kept: str, other: str) -> list[Run]:
    ours, theirs = _words(kept), _words(other)
    changes = Indel.opcodes([word.rstrip() for word in ours], [word.rstrip() for word in theirs])
    runs = []
    for is_equal, group in groupby(changes, lambda change: change.tag == "equal"):
        adjacent = list(group)
        own = "".join(ours[adjacent[0].src_start : adjacent[-1].src_end])
        others = "".join(theirs[adjacent[0].dest_start : adjacent[-1].dest_end])
        runs.append(Run(shared=own) if is_equal else Run(kept=own, other=others))
    return runs


def _words(markdown: str) -> list[str]:
    blocks = parse_blocks(markdown.replace("</tr>\n", "</tr>").replace("</tr>", "</tr>\n"))
    passages = (b.text if b.kind in ("formula", "code") else plain_text(b.text) for b in blocks)
    return _WORD.findall("".join(f"{passage.strip()}\n\n" for passage in passages))


def _reader(page: Page) -> str:
    if page.recipe == ADOPTED:
        return "olmOCR"
    if page.was_read_on_cpu:
        return "the CPU engine"
    return page.model or page.reading.engine or "no reader"
