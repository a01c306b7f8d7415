"""The headings that a document declares: in its bookmarks, in its tags, and on contents pages.

The lines of a contents page are no headings, but name those that are.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from rapidfuzz import fuzz

from pagemill.document.heading_lines import Draft
from pagemill.document.inline import strip_markup, stripped_lines
from pagemill.document.numbering import without_number
from pagemill.document.page import OutlineEntry
from pagemill.document.wording import letters_of

_ALIKE = 88  # percent: a title loses its formulas and accents in a bookmark
_LEAST_PREFIX = 12  # letters
_MOST_PER_PAGE = 60
# A run-in heading is emphasised, or ends in a stop or a colon.
_RUN_IN = re.compile(
    r"(\*{1,3}[^*]{2,200}\*{1,3}[.:]?|[\d. ]{0,12}[^*.:\[<]{2,200}[.:]) +(?=[^\W_]|[*(“\"\[])"
)

CONTENTS_TITLE = re.compile(
    r"(tableof)?contents|inhalt(sverzeichnis)?|sommaire|tabledesmatières|[íi]ndice|contenido"
    r"|sumário|inhoud|содержание|оглавление|目[录次錄]|listof(figures|tables)"
)
_PAGE = r"(?:\d{1,4}|[ivx]{1,5}|\w{1,2}-\d{1,3})"
_LED = re.compile(rf"(\S.*?) ?(?:[.·…] ?){{3,}}{_PAGE}(?: |$)")
_ENDS_IN_PAGE = re.compile(rf"(.*[^\W\d].*?) {_PAGE}")
_LEADER = re.compile(r"\.\.\.|\. \. \.|…")
_LEAST_ENTRIES = 3
_MOST_FRONT_PAGES = 30
_LONGEST_LINE = 300  # characters
_LIST_INDENT = 0.03  # of the page's width, for a level of a list without boxes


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
    forms = _spellings(title) - {""}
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


def _spellings(title: str) -> set[str]:
    return {letters_of(title), letters_of(without_number(title))}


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
    if forms.isdisjoint(_spellings(strip_markup(found[1]))):
        return []
    rest = replace(block, text=block.text[found.end() :], gap="\n\n")
    return [Draft(replace(block, text=found[1], boxes=block.boxes[:1])), Draft(rest)]


def apply_contents(pages: list[list[Draft]]) -> None:
    """Demotes the contents' lines, and promotes and marks the headings that they name."""
    indents: dict[str, float] = {}
    lines: list[Draft] = []
    is_open = False
    for drafts in pages[:_MOST_FRONT_PAGES]:
        found = _contents_lines(drafts, goes_on=is_open)
        is_open = bool(found)
        entries = [(title, _indent(line)) for line in found for title in _titles(line)]
        left = min((indent for _, indent in entries), default=0)
        for title, indent in entries:
            indents.setdefault(letters_of(without_number(title)), indent - left)
        lines += found
    if lines:
        _mark_listed(indents, lines, [x for drafts in pages for x in drafts if x.is_line])


def _contents_lines(drafts: list[Draft], *, goes_on: bool) -> list[Draft]:
    """From the title or the first entry, up to where the text begins."""
    titles = (at for at, x in enumerate(drafts) if x.is_heading and _is_title(x))
    if (start := next(titles, None)) is None:
        led = [at for at, draft in enumerate(drafts) if _is_led(draft)]
        entries = sum(len(list(_titles(x))) for x in drafts) if goes_on else len(led)
        if entries < max(_LEAST_ENTRIES, len(drafts) / 2):
            return []
        start = 0 if goes_on else led[0]
    lines = []
    for draft, following in zip(drafts[start:], [*drafts[start + 1 :], None], strict=False):
        if _is_text(draft) or (draft.is_heading and following and _is_text(following)):
            break
        lines.append(draft)
    return lines


def _is_title(draft: Draft) -> bool:
    return bool(CONTENTS_TITLE.fullmatch(draft.letters))


def _is_led(draft: Draft) -> bool:
    ending = draft.block.text[-20:]
    return bool(_LEADER.search(ending) and _LED.search(ending))


def _is_text(draft: Draft) -> bool:
    return draft.is_prose and not _LEADER.search(draft.block.text) and not any(_titles(draft))


def _titles(draft: Draft) -> Iterator[str]:
    for line in stripped_lines(draft.block.markdown.lstrip("#"), _LONGEST_LINE):
        if _LEADER.search(line):
            yield from _LED.findall(line)
        elif found := _ENDS_IN_PAGE.fullmatch(line[-_LONGEST_LINE // 2 :]):
            yield found[1]


def _indent(draft: Draft) -> float:
    block = draft.block
    depth = block.level - 1 if block.kind == "list_item" else 0
    return block.boxes[0].x0 if block.boxes else _LIST_INDENT * depth


def _mark_listed(indents: dict[str, float], contents: list[Draft], lines: list[Draft]) -> None:
    in_contents = set(contents)
    first = next((at for at, line in enumerate(lines) if line in in_contents), 0)
    body = [line for line in lines[first:] if line not in in_contents]
    headings = {line.letters for line in body if line.is_heading}
    for line in contents:
        is_entry = line.is_heading and (line.letters in headings or any(_titles(line)))
        if is_entry and not _is_title(line):
            line.demote()
    named = [line for line in body if line.letters and line.letters in indents]
    counts = Counter(line.letters for line in named)
    for line in named:
        is_only_one = counts[line.letters] == 1 and line.title[-1] not in ".,;:"
        if is_only_one and (line.block.kind == "paragraph" or line.number):
            line.promote()
        line.contents_indent = indents[line.letters]
