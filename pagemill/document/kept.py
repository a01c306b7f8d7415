"""Fits pages to the text that another version of the assembly made of them.

That version's code is gone, so its text is taken as given. Each passage gets the kind and the boxes
of the block that has its letters.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import itemgetter

from msgspec.structs import replace
from rapidfuzz.distance import Levenshtein

from pagemill.document.blocks import Block, parse_blocks
from pagemill.document.inline import strip_markup
from pagemill.document.page import Page
from pagemill.document.parts import Join
from pagemill.document.wording import letters_of

_LINE = re.compile(r"(?!#+ )\S.*")  # the assembly chooses a heading's level
_LEAD = re.compile(r"(?<=\n)[ \t]*(#+ )?\Z")
_LEAST_JOINED = 20  # characters: a shorter line may be found within another by chance
_FEW_EDITS = 100  # expected between two texts, which only makes the comparison quicker
_TABLE, _TABLE_END = "<table>\n", "\n</table>"


def fit_page(page: Page, before: str, text: str, after: str) -> tuple[Page, int, int]:
    """With blocks that spell the text, but for so many characters at their start and their end.

    Those complete a table that goes on from the text `before`, or into the text `after`.
    """
    opening = _TABLE if _is_within_table(before, text) else ""
    closing = _TABLE_END if _is_within_table(text, after) else ""
    if closing and not parse_blocks(opening + text + closing)[-1].markdown.endswith(closing):
        closing = ""  # the row is in no table
    reading = page.reading
    known = [*reading.blocks, *(x.as_body for x in reading.margin_blocks if x.as_body)]
    letters = {at: _letters(block.text) for at, block in enumerate(known) if block.markdown}
    unused, blocks, ends = dict(letters), [], {}
    for passage in parse_blocks(opening + text + closing):
        sources = _sources(passage, known, unused) or _sources(passage, known, letters)
        blocks.append(_like(passage, [known[at] for at in sources]))
        for at in sources:
            unused.pop(at, None)
            ends[at] = len(blocks)
    for at, block in reversed([*enumerate(reading.blocks)]):
        if not block.markdown:  # a figure, which stays behind the block before it
            blocks.insert(next((ends[x] for x in range(at, -1, -1) if x in ends), 0), block)
    written = [known[at] for at in ends]
    margins = [block for block in reading.margin_blocks if block.as_body not in written]
    margins += (known[at].as_margin() for at in unused if at < len(reading.blocks))
    reading = replace(reading, blocks=blocks, margin_blocks=margins)
    return replace(page, reading=reading), len(opening), len(closing)


def join_between(before: str, after: str, cut: int, skip: int) -> Join:
    """Of two pages' texts, each with the white space that follows it."""
    body = before.rstrip()
    glue = before[len(body) :]
    goes_on = _is_within_table(before, after) or "\n" not in glue
    return Join(glue, cut, skip, is_one_part=bool(body) and goes_on)


def _is_within_table(before: str, after: str) -> bool:
    return before.rstrip().endswith("</tr>") and after.startswith(("<tr", "</table>"))


def _sources(passage: Block, known: Sequence[Block], letters: dict[int, str]) -> list[int]:
    """The indices of the block that it is or is a piece of, or else of those that it is made of."""
    own = _letters(passage.text)
    same = [at for at in letters if known[at].markdown == passage.markdown]
    same = same or [at for at, other in letters.items() if other == own]
    same = same or [at for at, other in letters.items() if own and own in other]
    return same[:1] or [at for at, other in letters.items() if other and other in own]


def _like(passage: Block, sources: list[Block]) -> Block:
    if not sources:
        return passage
    first = sources[0]
    if first.markdown == passage.markdown:
        return replace(first, gap=passage.gap)
    return replace(passage, boxes=tuple(box for source in sources for box in source.boxes))


def cut_into_pages(text: str, pages: Sequence[Page], guess: Sequence[str]) -> list[str]:
    """Each page's span of the text, where no record of the spans is left.

    The text's lines are lined up with those of the pages as they are stored, or with those of
    `guess`, the spans of today's assembly, if more of them match.
    """
    guides = [_whole_page(page) for page in pages], guess
    _, starts = max((_page_starts(text, guide) for guide in guides), key=itemgetter(0))
    cuts = accumulate([0, *starts, len(text)], max)
    return [text[start:end] for start, end in pairwise(cuts)][: len(pages)]


def _page_starts(text: str, guide: Sequence[str]) -> tuple[int, list[int]]:
    """How many of the text's lines the guide has, and where its pages but the first begin there."""
    own, lines = (list(_LINE.finditer(each)) for each in ("".join(guide), text))
    edits = Levenshtein.editops([x[0] for x in own], [x[0] for x in lines], score_hint=_FEW_EDITS)
    twins = {r.a + n: lines[r.b + n] for r in edits.as_matching_blocks() for n in range(r.size)}
    matched, starts = list(twins), []
    for offset in accumulate(map(len, guide[:-1])):
        first = bisect_right(own, offset, key=re.Match.end)
        if first in twins and offset > own[first].start():  # the page begins within that line
            starts.append(twins[first].start() + offset - own[first].start())
            continue
        place = bisect_left(matched, first)
        earliest = twins[matched[place - 1]].end() if place else 0
        after = matched[place] if place < len(matched) else len(own)
        start = twins[after].start() if after in twins else len(text)
        # A line that was joined to the page before has no twin.
        long = (line[0] for line in own[first:after] if len(line[0]) >= _LEAST_JOINED)
        start = next((at for x in long if (at := text.find(x, earliest, start)) >= 0), start)
        lead = _LEAD.search(text, earliest, start)
        starts.append(lead.start() if lead else start)
    return len(twins), starts


def _whole_page(page: Page) -> str:
    """With the margins that an assembly may have taken for text."""
    margins = [(x.edge_y or 0, x.as_body.markdown) for x in page.reading.margin_blocks if x.as_body]
    above, below = (text for y, text in margins if y < 0.5), (t for y, t in margins if y >= 0.5)
    return "\n".join([*above, page.reading.text, *below, ""])


def _letters(markdown: str) -> str:
    return letters_of(strip_markup(markdown))
