"""All that is shown of one page: its blocks with their boxes and marks, and its other readings."""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import NamedTuple

from markupsafe import Markup
from rapidfuzz.distance import Indel

from pagemill.document import Block, BoundingBox, Doubt, Page, Repair
from pagemill.report.prose import direction_of
from pagemill.viewer.differences import UNSPACED, Comparison
from pagemill.viewer.typesetting import to_html

_PADDING = 0.004  # of the page, so that a box's outline does not cross its letters
_MARKUP = re.compile(r"(<math\b.*?</math>|<[^<>]*>)", re.DOTALL)
_ANSWER_TAG = re.compile(r"</?[a-z_][^<>]{0,80}>")
_WORD = re.compile(rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+")
_QUOTED = re.compile(r': "(.+?)"(?: for "| \(and \d+ more\)|; |$)')
_QUOTING_KINDS = "mismatch", "addition", "order", "table"  # whose reasons quote the text


@dataclass(frozen=True)
class BlockView:
    id: str
    block: Block
    html: Markup
    boxes: list[BoundingBox]  # on the upright picture
    mark: str  # "doubted", "repaired" or nothing

    @property
    def direction(self) -> str:
        return direction_of(self.html)


class DoubtView(NamedTuple):
    reason: str
    block: BlockView | None
    box: BoundingBox | None  # on the upright picture


@dataclass(frozen=True)
class PageView:
    page: Page
    body: list[BlockView]
    margins: list[BlockView]
    doubts: list[DoubtView]
    repairs: list[tuple[Repair, BlockView | None]]
    comparisons: list[Comparison]

    @property
    def other_readings(self) -> list[tuple[Comparison, list[Markup]]]:
        return [(each, [*map(to_html, each.blocks)]) for each in self.comparisons]

    @property
    def direction(self) -> str:
        """That of its blocks, if they agree."""
        found = {view.direction for view in self.body} - {"auto"}
        return found.pop() if len(found) == 1 else "auto"

    @property
    def boxes(self) -> list[tuple[BoundingBox, BlockView]]:
        """The largest first, so that one inside another can be pointed at."""
        pairs = [(box, view) for view in self.body + self.margins for box in view.boxes]
        return sorted(pairs, key=lambda pair: -pair[0].area)


def view_of(page: Page, comparisons: list[Comparison]) -> PageView:
    reading = page.reading
    blocks = reading.blocks + reading.margin_blocks
    text = MarkedText([to_html(block) for block in blocks])
    repaired = text.mark_repairs(reading.repairs, reading.raw_answer)
    doubted = [text.mark_doubt(doubt) for doubt in page.doubts if page.status == "suspect"]
    doubt_boxes = reading.doubt_boxes

    def upright(boxes: Iterable[BoundingBox]) -> list[BoundingBox]:
        padded = (box.upright(reading.rotation).grown(_PADDING, _PADDING) for box in boxes)
        return [BoundingBox.clipped(*box.rect) for box in padded]

    def mark(at: int, block: Block) -> str:
        if at in doubted or any(_overlap(a, b) for a in block.boxes for b in doubt_boxes):
            return "doubted"
        return "repaired" if at in repaired else ""

    views = [
        BlockView(f"b{at + 1}", block, html, upright(block.boxes), mark(at, block))
        for at, (block, html) in enumerate(zip(blocks, text.blocks(), strict=True))
    ]
    places = [None if at is None else views[at] for at in repaired]
    doubts = [
        DoubtView(
            doubt.reason,
            None if at is None else views[at],
            upright([doubt.box])[0] if doubt.box in doubt_boxes else None,
        )
        for doubt, at in zip_longest(page.doubts, doubted)
    ]
    return PageView(
        page,
        body=views[: len(reading.blocks)],
        margins=views[len(reading.blocks) :],
        doubts=doubts,
        repairs=list(zip(reading.repairs, places, strict=True)),
        comparisons=comparisons,
    )


def _overlap(a: BoundingBox, b: BoundingBox) -> bool:
    """By half of the smaller, since neighbouring lines' boxes touch."""
    return a.gap(b) < 0 and 2 * a.shared_area(b) >= min(a.area, b.area)


class _Word(NamedTuple):
    block: int
    piece: int  # the stretch of text between two tags
    start: int
    end: int


class MarkedText:
    """Takes each block's sanitised HTML. Each `mark_` method gives the block that it marked.

    A repair records its words and not its place. Where those occur more than once, the place is
    the one in which the text departs from the model's raw answer.
    """

    def __init__(self, blocks: Sequence[Markup]) -> None:
        self._pieces = [_MARKUP.split(str(block)) for block in blocks]
        self._words: list[_Word] = []
        self._keys: list[str] = []
        for block, pieces in enumerate(self._pieces):
            for at in range(0, len(pieces), 2):
                pieces[at] = html.unescape(pieces[at])
                for word in _WORD.finditer(pieces[at]):
                    self._words.append(_Word(block, at, *word.span()))
                    self._keys.append(_key(word[0]))
        self._taken: set[int] = set()
        self._tags: dict[tuple[int, int], list[tuple[int, str]]] = defaultdict(list)

    def mark_repairs(self, repairs: Sequence[Repair], raw_answer: str) -> list[int | None]:
        if not repairs:
            return []
        answer = _keys(html.unescape(_ANSWER_TAG.sub(" ", raw_answer)))
        new: set[int] = set()
        gaps: dict[int, int] = {}  # the answer's words that are gone, and where in the text
        for change in Indel.opcodes(answer, self._keys):
            if change.tag != "equal":
                new.update(range(change.dest_start, change.dest_end))
                gone = range(change.src_start, change.src_end)
                gaps.update(dict.fromkeys(gone, change.dest_start))
        return [
            self._mark_written(repair, number, new)
            if repair.after
            else self._mark_removed(repair, number, answer, gaps)
            for number, repair in enumerate(repairs)
        ]

    def mark_doubt(self, doubt: Doubt) -> int | None:
        """Also marks the words that its reason quotes, if just one place in its block has them.

        A doubt from an older format has no block: it gets the only one that has those words.
        """
        is_placed = doubt.block is not None
        if not (doubt.kind in _QUOTING_KINDS if is_placed else doubt.kind == "unknown"):
            return doubt.block
        spans = [
            span
            for span in self._free(_quoted_words(doubt.reason))
            if doubt.block in (None, self._words[span.start].block)
        ]
        if len(spans) == 1:
            self._wrap(spans[0], "<mark>", "</mark>")
        blocks = {self._words[span.start].block for span in spans}
        return blocks.pop() if len(blocks) == 1 else doubt.block

    def blocks(self) -> list[Markup]:
        return [
            Markup("".join(self._piece(block, at) for at in range(len(pieces))))
            for block, pieces in enumerate(self._pieces)
        ]

    def _mark_written(self, repair: Repair, number: int, new: set[int]) -> int | None:
        def evidence(span: range) -> tuple[int, int]:
            return len(new.intersection(span)), len(new & {span.start - 1, span.stop})

        span = max(self._free(_keys(repair.after)), key=evidence, default=None)
        if span is None:
            return None
        note = f"The model wrote: {repair.before}" if repair.before else "The model left this out"
        tag = f'<ins data-repair="{number}" title="{html.escape(note)}">'
        return self._wrap(span, tag, "</ins>")

    def _mark_removed(
        self, repair: Repair, number: int, answer: list[str], gaps: dict[int, int]
    ) -> int | None:
        spans = _occurrences(_keys(repair.before), answer)
        gone = max(([at for at in span if at in gaps] for span in spans), key=len, default=[])
        if not gone or not self._words:
            return None
        place = min(gaps.pop(at) for at in gone)
        word = self._words[max(place - 1, 0)]
        note = html.escape(f"Taken out: {repair.before}")
        tag = f'<del data-repair="{number}" role="img" aria-label="{note}" title="{note}"></del>'
        self._tags[word.block, word.piece].append((word.end if place else word.start, tag))
        return word.block

    def _free(self, phrase: list[str]) -> Iterator[range]:
        return (span for span in _occurrences(phrase, self._keys) if self._taken.isdisjoint(span))

    def _wrap(self, span: range, opening: str, closing: str) -> int:
        """Piece by piece, so that a mark never crosses a tag."""
        self._taken.update(span)
        words = self._words[span.start : span.stop]
        for piece, group in groupby(words, lambda word: (word.block, word.piece)):
            inside = list(group)
            self._tags[piece] += (inside[0].start, opening), (inside[-1].end, closing)
        return words[0].block

    def _piece(self, block: int, at: int) -> str:
        text: str = self._pieces[block][at]
        if at % 2:
            return text
        tags = sorted(self._tags[block, at], key=lambda tag: (tag[0], not tag[1].startswith("</")))
        parts, done = list[str](), 0
        for offset, tag in [*tags, (len(text), "")]:
            parts += html.escape(text[done:offset], quote=False), tag
            done = offset
        return "".join(parts)


def _quoted_words(reason: str) -> list[str]:
    """Those of the text, and not of the page. The last may have been cut short."""
    quoted = _QUOTED.search(reason)
    if not quoted or "omits" in reason[: quoted.start()]:
        return []
    return _keys(quoted[1])[: -1 if quoted[1].endswith("…") else None]


def _occurrences(phrase: list[str], words: list[str]) -> Iterator[range]:
    for at, word in enumerate(words if phrase else ()):
        if word == phrase[0] and words[at : at + len(phrase)] == phrase:
            yield range(at, at + len(phrase))


def _keys(text: str) -> list[str]:
    return list(map(_key, _WORD.findall(text)))


def _key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()
