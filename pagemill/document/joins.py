"""Joins the paragraphs, lists, listings and tables that page breaks have cut.

Every word stays on its own page, so that the spans still tile the text. What stands between two
pieces, such as a footnote or a sidebar, moves before the first piece or after the second. Only the
rest of a table's cut row changes its page, since its cells interleave with the row's start.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import product, takewhile
from typing import NamedTuple

from msgspec.structs import replace

from pagemill.document.blocks import Block, Typography
from pagemill.document.code_joins import CODE_JOIN, rest_of_listing
from pagemill.document.inline import begins_inside_markup, strip_markup
from pagemill.document.page import Page
from pagemill.document.parts import Join
from pagemill.document.sidebars import sidebar_length
from pagemill.document.table_joins import OpenTable, TableSeam, find_table_seam
from pagemill.document.table_rows import JoinText
from pagemill.document.wording import (
    COMPOUND_ENDS,
    COMPOUND_HEADS,
    CONJUNCTIONS,
    LEADER,
    LEADS_ON,
    PAGE_NUMBER,
    TABLE_NAME,
    UNSPACED,
    ends_sentence,
)

_NOTE = re.compile(r"\\\(\s?(\{\s?\})?\^|\\\* ?\w|\[(Note|Stamp): ")
_NUMBER = re.compile(r"\d+")
_SMALLER = 0.93  # a note's size, as a share of the text's
_MOST_PASSED = 12  # blocks between a page's edge and a piece of a paragraph
_SAME_INDENT = 0.005  # of the page's width

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_DIVIDED = re.compile(r"([^\W_]+(?:-[^\W_]+)*)[-‐\xad](\**)$")
_OPEN_END = re.compile(r"(,| [a-z]+)$")
_DASH_AT_END = re.compile(r"\S[—–/]$")
_ENUMERATOR = re.compile(r"\(?([a-z]|[ivx]+|\d{1,2})[.)] |\[\w{1,8}\] ")
_LEAST_PROSE = 30  # characters
_SEVERAL_SENTENCES = re.compile(r"\w\w[.!?] \w|[。！？].")
_FULL_STOP = re.compile(r"\b[a-z]{3,}[.!?][\"”’)⁰¹²³⁴-⁹]{0,6} (?=[A-Z“])")
_SIZE_SLACK, _SCAN_SIZE_SLACK = 0.06, 0.25
_LEAST_PART = 4  # letters; shorter words are mostly syllables


class _Seam(NamedTuple):
    """Where two pages are to be joined: the index of each piece among its page's blocks."""

    head: int
    tail: int
    join: Join
    rewritten: tuple[Block, ...] = ()  # take the place of the blocks from `tail` on
    notices: tuple[Block, ...] = ()  # such as "continued", which become margins


def _vocabulary(pages: Sequence[Page]) -> set[str]:
    """The words of a document, which tell a compound's hyphen from a page break's."""
    words: set[str] = set()
    for page in pages:
        # A page's first word may be the rest of a divided one.
        words.update(*(block.text.lower().split()[1:] for block in page.reading.blocks))
    return {found for word in words for found in _WORD.findall(word)}


def join_pages(pages: Sequence[Page]) -> tuple[list[Page], dict[int, Join]]:
    """The pages with their blocks in the text's order, and each join by its later page's index."""
    vocabulary = cache(partial(_vocabulary, pages))  # few documents need it
    join_text = partial(_join_text, vocabulary=vocabulary)
    pages = list(pages)
    joins: dict[int, Join] = {}
    tables: dict[int, OpenTable] = {}  # by the index of the page that has the latest piece
    for at in range(1, len(pages)):
        earlier, later = pages[at - 1 : at + 1]
        if later.number != earlier.number + 1 or "failed" in (earlier.status, later.status):
            continue
        before, after = earlier.reading.blocks, later.reading.blocks
        if found := _table_seam(before, after, tables.get(at - 1), join_text):
            before, after = found.before, found.after
            seam: _Seam | None = _Seam(found.head, found.tail, Join("\n"), notices=found.notices)
        else:
            seam = _text_seam(before, after, join_text)
        if not seam or not (closed := _closed(before, seam, is_pinned=at - 1 in joins)):
            continue
        pages[at - 1] = _with_blocks(earlier, closed, seam.notices)
        pages[at] = _with_blocks(later, _opened(after, seam), seam.notices)
        joins[at] = seam.join
        if found:
            tables[at] = found.table
            if len(found.table.pieces) > 2:
                del tables[at - 1]
    for last, table in tables.items():  # only now, as a later piece may change the earlier ones
        for count, (piece, join) in enumerate(table.written()):
            at = last + 1 - len(table.pieces) + count
            pages[at] = _with_piece(pages[at], piece, is_opening=not count)
            joins |= {at: join} if count else {}
    return pages, joins


def _with_piece(page: Page, piece: Block, *, is_opening: bool) -> Page:
    """In place of the page's last table, or else of its first block."""
    blocks = list(page.reading.blocks)
    at = max(at for at, block in enumerate(blocks) if block.kind == "table") if is_opening else 0
    blocks[at] = replace(piece, gap=blocks[at].gap)
    return _with_blocks(page, blocks, ())


def _closed(blocks: list[Block], seam: _Seam, *, is_pinned: bool) -> list[Block] | None:
    """With the head last. None if what follows it cannot move, as the page opens in a join."""
    asides = [block for block in blocks[seam.head + 1 :] if block not in seam.notices]
    if not any(block.markdown for block in asides):
        return [*blocks[: seam.head + 1], *asides]
    start = seam.head
    while start and _belongs_with(blocks[start - 1], blocks[start]):
        start -= 1
    if start and blocks[start - 1].kind == "heading" and any(x.kind == "heading" for x in asides):
        start -= 1  # a sidebar's title does not come between a heading and its text
    if is_pinned and not start:
        if not seam.join.is_one_part:
            return None
        if not seam.head:  # one block fills the page, so the asides go between its sentences
            halves = _split_before_last_sentence(blocks[0])
            return halves and [halves[0], *_set_apart(asides), halves[1]]
        start = seam.head
    return [*blocks[:start], *_set_apart(asides), *_set_apart(blocks[start : seam.head + 1])]


def _opened(blocks: list[Block], seam: _Seam) -> list[Block]:
    """With the tail first, and the rest of its list if it is an item."""
    blocks = [*blocks[: seam.tail], *seam.rewritten, *blocks[seam.tail + len(seam.rewritten) :]]
    asides = [block for block in blocks[: seam.tail] if block not in seam.notices]
    if not asides:
        return blocks[seam.tail :]
    end = seam.tail + 1
    while end < len(blocks) and blocks[end].kind == blocks[end - 1].kind == "list_item":
        end += 1
    return [*blocks[seam.tail : end], *_set_apart(asides), *_set_apart(blocks[end:])]


def _belongs_with(block: Block, following: Block) -> bool:
    if following.kind == "list_item":
        return block.kind == "list_item" or (block.kind == "paragraph" and block.text[-1:] == ":")
    return following.kind == "table" and block.kind == "caption"


def _set_apart(blocks: list[Block]) -> list[Block]:
    return [replace(block, gap="\n\n") for block in blocks[:1]] + blocks[1:]


def _with_blocks(page: Page, blocks: list[Block], notices: tuple[Block, ...]) -> Page:
    dropped = [b.as_margin() for b in page.reading.blocks if any(b is x for x in notices)]
    return replace(page, reading=page.reading.rearranged(blocks, dropped))


def _is_aside(block: Block) -> bool:
    """Whether it is outside the flow of the text. A model may leave a page number in."""
    if block.kind in ("footnote", "figure", "margin") or not block.text.strip():
        return True
    if block.kind == "caption":
        return not TABLE_NAME.match(block.text)
    is_number = len(block.text) < 20 and PAGE_NUMBER.fullmatch(block.text)
    return block.kind == "paragraph" and bool(is_number or _NOTE.match(block.text))


def _flow(blocks: list[Block]) -> list[int]:
    """The indices of those in the flow of the text."""
    return [at for at, block in enumerate(blocks) if not _is_aside(block)]


def _before_sidebar(blocks: list[Block], flow: list[int]) -> list[int]:
    return flow[: len(flow) - sidebar_length([blocks[at] for at in flow[::-1]], from_foot=True)]


def _after_sidebar(blocks: list[Block], flow: list[int]) -> list[int]:
    return flow[sidebar_length([blocks[at] for at in flow], from_foot=False) :]


def _table_seam(
    before: list[Block], after: list[Block], pending: OpenTable | None, join_text: JoinText
) -> TableSeam | None:
    """What stands beside the later piece may be the title of another table, so it is not passed."""
    if all(block.kind != "table" for block in (*before, *after)):
        return None
    ends, starts = _flow(before), _flow(after)
    if starts and (part := after[starts[0]].table_part):  # what comes between is an aside
        ends = [at for at in ends if part.follows(before[at].table_part)] or ends
    seam = find_table_seam((before, after), (ends, starts), pending, join_text)
    if not seam and (main := _before_sidebar(before, ends)) != ends:
        return find_table_seam((before, after), (main, starts), pending, join_text)
    return seam


def _text_seam(before: list[Block], after: list[Block], join_text: JoinText) -> _Seam | None:
    ends, starts = _flow(before), _flow(after)
    if not (ends and starts):
        return None

    def seam(head: int, tail: int) -> _Seam:
        return _Seam(head, tail, join_text(before[head].text, after[tail].text))

    head, tail = ends[-1], starts[0]
    if code := rest_of_listing(before[head], after[tail]):
        return _Seam(head, tail, CODE_JOIN, (code,))
    main_head, main_tail = _before_sidebar(before, ends)[-1], _after_sidebar(after, starts)[0]
    for one, other in dict.fromkeys(product((main_head, head), (main_tail, tail))):
        if (one, other) != (head, tail) and _goes_on_past_sidebar(before[one], after[other]):
            return seam(one, other)
    if main_head != head:  # a sidebar goes on only in another
        under = (at for at in starts[:_MOST_PASSED] if _is_in_column_of(before[head], after[at]))
        if _is_cut_in_sentence(before[head], after[other := next(under, tail)]):
            return seam(head, other)
    elif before[head].kind == after[tail].kind == "list_item":
        if items := _list_seam(before, after, head, tail):
            return items
    elif _goes_on(before[head], after[tail]):
        return seam(head, tail)
    # Only a sentence that is plainly cut reaches past tables and small print.
    tail = next((at for at in starts[:_MOST_PASSED] if not _is_inset(after[at], None)), tail)
    heads = ends[::-1][:_MOST_PASSED]
    head = next((at for at in heads if not _is_inset(before[at], after[tail])), head)
    return seam(head, tail) if _is_cut_in_sentence(before[head], after[tail]) else None


def _is_in_column_of(head: Block, tail: Block) -> bool:
    return bool(tail.boxes) and head.boxes[-1].x_overlap(tail.boxes[0]) > 0


def _goes_on_past_sidebar(head: Block, tail: Block) -> bool:
    """Only in the middle of a sentence, though its next word may be a name."""
    stops_short = bool(_OPEN_END.search(strip_markup(head.text[-200:])))
    return _is_cut_in_sentence(head, tail) or (stops_short and _goes_on(head, tail))


def _is_inset(block: Block, text: Block | None) -> bool:
    if block.kind in ("table", "caption"):
        return True
    if not (block.style and text and text.style):
        return False
    return block.kind != "heading" and block.style.size < _SMALLER * text.style.size


def _list_seam(before: list[Block], after: list[Block], head: int, tail: int) -> _Seam | None:
    earlier = _leading_items(before[head::-1])
    later = _nested_like(earlier, _leading_items(after[tail:]))
    sibling = next((item for item in earlier if item.level == later[0].level), None)
    if sibling and not _counts_on(sibling.marker, later[0].marker):
        return None
    gap = earlier[0].gap if len(earlier) > 1 else later[1].gap if len(later) > 1 else "\n\n"
    return _Seam(head, tail, Join(gap, is_one_part=False), tuple(later))


def _leading_items(blocks: list[Block]) -> list[Block]:
    return list(takewhile(lambda block: block.kind == "list_item", blocks))


def _nested_like(earlier: list[Block], later: list[Block]) -> list[Block]:
    """A page's first item counts as outermost until it is seen to line up with an inner one."""
    nested = list(later)
    for at, item in enumerate(later):
        twin = next((other for other in earlier if _lines_up(item, other)), None)
        if not twin or twin.level <= item.level:
            break
        indent = twin.marker[: -len(twin.marker.lstrip())]
        nested[at] = replace(item, level=twin.level, marker=indent + item.marker.lstrip())
    return nested


def _lines_up(a: Block, b: Block) -> bool:
    return bool(a.boxes and b.boxes) and abs(a.boxes[0].x0 - b.boxes[0].x0) < _SAME_INDENT


def _counts_on(marker: str, following: str) -> bool:
    last, number = _NUMBER.findall(marker), _NUMBER.findall(following)
    return int(number[-1]) == int(last[-1]) + 1 if last and number else last == number


def _is_cut_in_sentence(head: Block, tail: Block) -> bool:
    """The surest sign: one stops short of a sentence's end, and the other starts in lower case."""
    if not _may_go_on(head, tail):
        return False
    ending, opening = strip_markup(head.text[-200:]), strip_markup(tail.text[:200])
    return not ends_sentence(ending) and opening[:1].islower() and not _ENUMERATOR.match(opening)


def _goes_on(head: Block, tail: Block) -> bool:
    if not _may_go_on(head, tail):
        return False
    if _is_cut_in_sentence(head, tail):
        return True
    ending, opening = strip_markup(head.text[-400:]), strip_markup(tail.text[:400])
    is_prose = len(opening) > 3 * _LEAST_PROSE or ends_sentence(opening)
    if not is_prose or _ENUMERATOR.match(opening) or (tail.style and tail.style.is_indented):
        return False
    if LEADS_ON.search(ending[-12:]) or _DIVIDED.search(ending[-60:]):
        return True
    if tail.text.startswith("**"):  # a run-in heading
        return False
    if not (head.style and tail.style):
        is_long = _SEVERAL_SENTENCES.search(ending) or UNSPACED.match(ending[-1])
        return bool(is_long) and ending[-1].isalpha()
    if head.style.lines < 2 or head.style.font != tail.style.font:
        return False
    # Where paragraphs are indented, one that is not is the rest of another.
    lacks_indent = head.style.is_indented and tail.style.lines > 1 and not ending.endswith(":")
    return not ends_sentence(ending) or (lacks_indent and head.kind == "paragraph")


def _split_before_last_sentence(block: Block) -> tuple[Block, Block] | None:
    """None unless it is a paragraph with a full stop outside any emphasis, link or formula."""
    stops = _FULL_STOP.finditer(block.text) if block.kind == "paragraph" else ()
    for stop in reversed(list(stops)):
        first, last = block.text[: stop.end() - 1], block.text[stop.end() :]
        if ends_sentence(first[-40:]) and not begins_inside_markup(last):
            return replace(block, text=first), replace(block, text=last, gap="\n\n")
    return None


def _may_go_on(head: Block, tail: Block) -> bool:
    if head.kind not in ("paragraph", "list_item") or tail.kind != "paragraph":
        return False
    ending = strip_markup(head.text[-200:])
    if len(ending) < _LEAST_PROSE // (3 if UNSPACED.search(ending) else 1):
        return False
    if LEADER.search(ending) or LEADER.search(tail.text[:200]):
        return False
    if not (_is_inline(head.text.rpartition("\n")[2]) and _is_inline(tail.text)):
        return False
    if not (head.style and tail.style):
        return True
    is_title = head.style.bold and head.style.lines == 1
    return _is_set_alike(head.style, tail.style) and not (head.style.ends_short or is_title)


def _is_inline(markdown: str) -> bool:
    """Whether it is running text: a quotation, a rule or HTML is parsed as a paragraph too."""
    return not markdown.startswith((">", "|", "---", "===", "    ", "\t", "<div", "</", "```"))


def _is_set_alike(a: Typography, b: Typography) -> bool:
    slack = _SIZE_SLACK if a.font and b.font else _SCAN_SIZE_SLACK
    return abs(a.size - b.size) <= slack * a.size and a.bold == b.bold


def _join_text(head: str, tail: str, vocabulary: Callable[[], set[str]]) -> Join:
    if divided := _DIVIDED.search(head[-60:]):
        first, stars = divided.groups()
        rest = tail.removeprefix(stars)
        if (second := _WORD.match(rest)) and second[0] in CONJUNCTIONS:
            return Join(" ")
        if second and tail.startswith(stars) and _is_one_word(first, second[0], vocabulary()):
            return Join("", cut=1 + len(stars), skip=len(stars))
        return Join("", cut=len(stars), skip=len(stars)) if tail.startswith(stars) else Join("")
    is_unspaced = UNSPACED.match(head[-1]) and UNSPACED.match(tail)
    return Join("" if is_unspaced or _DASH_AT_END.search(head[-2:]) else " ")


def _is_one_word(first: str, second: str, vocabulary: set[str]) -> bool:
    if (first + second).lower() in vocabulary:
        return True
    is_lower_case = first[-1].islower() and second[0].islower()
    if f"{first}-{second}".lower() in vocabulary or not is_lower_case:
        return False
    before, after = first.rpartition("-")[2].lower(), second.partition("-")[0]
    are_words = all(len(x) >= _LEAST_PART and x.lower() in vocabulary for x in (before, after))
    has_compound_head = before in COMPOUND_HEADS and len(after) > _LEAST_PART
    return not (has_compound_head or after in COMPOUND_ENDS or are_words)
