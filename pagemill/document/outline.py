"""Finds the blocks that a file's bookmarks or tags stand for, and makes them headings."""

import re
from collections.abc import Sequence

from msgspec.structs import replace
from rapidfuzz import fuzz

from pagemill.document.drafts import Draft
from pagemill.document.numbering import without_number
from pagemill.document.page import OutlineEntry
from pagemill.document.wording import letters_of, unmarked

_ALIKE = 88  # percent: a title loses its formulas and accents in a bookmark
_LEAST_PREFIX = 12  # letters
_MOST_PER_PAGE = 60
# A run-in heading is emphasised, or ends in a stop or a colon.
_RUN_IN = re.compile(
    r"(\*{1,3}[^*]{2,200}\*{1,3}[.:]?|[\d. ]{0,12}[^*.:\[<]{2,200}[.:]) +(?=[^\W_]|[*(“\"\[])"
)


def apply_outline(pages: list[list[Draft]], outline: Sequence[Sequence[OutlineEntry]]) -> None:
    """`outline` has each page's entries. One that names no text on its page adds none."""
    above: list[tuple[int, int]] = []  # the level and the serial number of each open entry
    serial = 0
    for drafts, entries in zip(pages, outline, strict=True):
        start = 0
        for entry in entries[:_MOST_PER_PAGE]:
            serial += 1
            above = [*(each for each in above if each[0] < entry.level), (entry.level, serial)]
            if (at := _claim(drafts, entry.title, start)) is not None:
                drafts[at].promote()
                drafts[at].outline_path = tuple(number for _, number in above)
                start = at + 1


def _claim(drafts: list[Draft], title: str, start: int) -> int | None:
    """The index of the title's block. A paragraph that it runs into is split first."""
    forms = {letters_of(title), letters_of(without_number(title))} - {""}
    order: list[int] = [*range(start, len(drafts)), *range(start)]
    free = [at for at in order if not drafts[at].outline_path]
    headings = [at for at in free if drafts[at].is_heading]
    lines = [at for at in free if not drafts[at].is_heading and _may_be_promoted(drafts[at])]
    for at in (*headings, *lines):
        if drafts[at].letters in forms or letters_of(drafts[at].title) in forms:
            return at
    for at in free:
        if pieces := _split_run_in(drafts[at], forms):
            drafts[at : at + 1] = pieces
            return at
    for at in (*headings, *lines):
        if any(_is_alike(form, drafts[at]) for form in forms):
            return at
    return None


def _may_be_promoted(draft: Draft) -> bool:
    return draft.is_line and (draft.block.kind == "paragraph" or draft.number is not None)


def _is_alike(form: str, draft: Draft) -> bool:
    short, long = sorted((form, draft.letters), key=len)
    is_cut_short = draft.is_heading and len(short) >= _LEAST_PREFIX and long.startswith(short)
    is_sentence = not draft.is_heading and draft.title.endswith((".", ":", ","))
    return is_cut_short or (not is_sentence and fuzz.ratio(short, long) >= _ALIKE)


def _split_run_in(draft: Draft, forms: set[str]) -> list[Draft]:
    block = draft.block
    if block.kind != "paragraph" or not (found := _RUN_IN.match(block.text)):
        return []
    title = unmarked(found[1])
    if forms.isdisjoint({letters_of(title), letters_of(without_number(title))}):
        return []
    rest = replace(block, text=block.text[found.end() :], gap="\n\n")
    return [Draft(replace(block, text=found[1], boxes=block.boxes[:1])), Draft(rest)]
