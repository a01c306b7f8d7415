"""Corrects which lines are headings, by what one page alone could not show."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from msgspec.structs import replace

from pagemill.document.blocks import Block, Typography
from pagemill.document.geometry import BoundingBox
from pagemill.document.inline import strip_markup, without_emphasis
from pagemill.document.numbering import LONE_NAME, SectionNumber, section_number, without_number
from pagemill.document.wording import LEADER, LEADS_ON, ends_sentence, letters_of

_LONGEST_TITLE = 250  # characters

_ADMONITION = re.compile(r"\W*(notes?|warning|caution|tip|important|hinweis)\b ?[:!]", re.I)
_PERSON = r"(?:[A-ZÀ-Þ][\w'’.-]*+ ){1,3}(?:(?:van|von|de[nr]?) )*[A-ZÀ-Þ][\w'’-]++[∗†‡§,\d¹²³⁴-⁹]*"
_PEOPLE = re.compile(rf"{_PERSON}(?:(?:,? and| &| ·|(?<=,)) {_PERSON})*")
_AFFILIATION = re.compile(r"\w@\w|Universi|Institut|Department|Dept\.|Laborator|College|School of")
_LONGEST_AFFILIATION = 200  # characters
_LONGEST_PROMOTED = 100
_WRAPPED = 45  # characters: a heading of this length may go on in another line
_LEAST_SIZE, _LARGER = 0.9, 1.15  # as shares of the text's size

_TITLE = re.compile(r"[^\W\d_]{2}[\w'’/&,;()-]*( [\w'’/&,;()-]+){0,9}")
_LONGEST_SMALL_WORD = 4  # letters, in a title whose other words have capitals
_LEAST_CLAUSES = 3
_MOST_SERIES = 8  # that are counted at once

_POSTCODE = re.compile(
    r"[a-zA-Z],? [A-Z]{2}\.? \d{5}(-\d{4})?$|[a-z], [A-Z][a-z]+( [A-Z][a-z]+)? \d{5}(-\d{4})?$"
    r"|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}$|\b[A-Z]\d[A-Z] \d[A-Z]\d$"
    r"|(^|, )([A-Z]-)?\d{5} [A-ZÀ-Þ][^\W\d]+([ -][^\W\d]+){0,2}$"
)
_STREET = re.compile(
    r"\d.*\b(street|st|road|rd|avenue|ave|boulevard|blvd|lane|drive|way|place|plaza|square|parkway"
    r"|court|floor|rue)\b|(\b(suite|box|via|calle) .*|(stra(ss|ß)e|str\.|weg|platz|allee) )\d",
    re.I,
)

_TOP = 0.12  # of the page's height
_COMPARED = 12  # letters; a header may go on with another title, or be cut short
_SMALLER = 0.9


@dataclass(eq=False)
class Draft:
    """A block while the passes decide whether it is a heading, and of which level."""

    block: Block
    outline_path: tuple[int, ...] = ()  # its entry in the file's outline, after those above it
    contents_indent: float | None = None  # of its line on the contents page

    @cached_property
    def title(self) -> str:
        """How it begins, without markup."""
        return strip_markup(self.block.marker + self.block.text[: 2 * _LONGEST_TITLE])

    @cached_property
    def number(self) -> SectionNumber | None:
        return section_number(self.title)

    @cached_property
    def letters(self) -> str:
        """Those of its title, without its number."""
        return letters_of(without_number(self.title)) or letters_of(self.title)

    @property
    def is_heading(self) -> bool:
        return self.block.kind == "heading"

    @property
    def is_line(self) -> bool:
        """Whether it is short running text, which could be a heading."""
        is_text = self.block.kind in ("heading", "paragraph", "list_item")
        return is_text and 0 < len(self.block.text) < _LONGEST_TITLE

    @property
    def is_prose(self) -> bool:
        return self.block.kind in ("paragraph", "list_item") and len(self.block.text) > 100

    def promote(self) -> None:
        if self.is_heading:
            return
        marker = self.block.marker.strip()
        words = without_emphasis(self.block.text).split()
        text = " ".join([marker, *words] if marker[:1].isalnum() or "(" in marker else words)
        self.block = replace(self.block, kind="heading", text=text, level=2, marker="")

    def demote(self) -> None:
        self.block = replace(self.block, kind="paragraph", level=0)


def demote_false_headings(drafts: list[Draft], *, is_guess: bool) -> None:
    """`is_guess` if layout found the page's headings, and not a model."""
    figures = [x.block.box for x in drafts if x.block.kind == "figure" and x.block.box]
    for draft, following in zip(drafts, [*drafts[1:], None], strict=False):
        if not draft.is_heading:
            continue
        box = draft.block.box
        is_label = box and any(figure.contains(box) for figure in figures)
        is_text = _ADMONITION.match(draft.title) or (following and _runs_into(draft, following))
        if LEADER.search(draft.title) or (is_guess and (is_label or is_text)):
            draft.demote()


def _runs_into(line: Draft, following: Draft) -> bool:
    """Whether it is the first line of a sentence."""
    is_open = len(line.title) > _WRAPPED or LEADS_ON.search(line.title)
    is_rest = following.block.kind == "paragraph" and following.title[:1].islower()
    return bool(is_open) and is_rest and not line.number


def demote_authors(drafts: list[Draft]) -> None:
    """Names under the title, which an address, an affiliation or more such names follow."""
    title = next((at for at, draft in enumerate(drafts) if draft.is_heading), len(drafts))
    is_credit = False  # of the block below
    for draft in reversed(drafts[title + 1 :]):
        are_names = draft.is_line and bool(_PEOPLE.fullmatch(draft.title))
        is_brief = len(draft.title) < _LONGEST_AFFILIATION
        is_affiliation = is_brief and _AFFILIATION.search(draft.title)
        is_credit = (are_names and (is_credit or draft.title.count(",") > 1)) or bool(
            is_affiliation and (not draft.is_heading or "@" in draft.title)
        )
        if is_credit and draft.is_heading and not _is_largest(draft, drafts):
            draft.demote()


def _is_largest(draft: Draft, drafts: list[Draft]) -> bool:
    sizes = [x.block.style.size for x in drafts if x is not draft and x.block.style]
    return bool(draft.block.style and draft.block.style.size > max(sizes, default=0))


def promote_missed_headings(drafts: list[Draft]) -> None:
    """Lines that are numbered as sections, or set apart in a type that the document repeats."""
    known = Counter(_face(x.block.style) for x in drafts if x.is_heading and x.block.style)
    set_apart = []
    text = None  # the type of the nearest prose
    for draft, following in pairwise(drafts):
        text = following.block.style if following.is_prose else text
        if draft.is_heading or not _reads_as_title(draft):
            continue
        style = draft.block.style
        is_numbered = draft.number and len(draft.number.path) > 1
        if is_numbered and _is_numbered_heading(draft, following, text):
            draft.promote()
        elif style and following.is_prose and _stands_out(style, following.block.style):
            set_apart.append((draft, _face(style)))
    known.update(face for _, face in set_apart)
    for draft, face in set_apart:
        if known[face] > 2:
            draft.promote()


def promote_clause_titles(drafts: list[Draft]) -> None:
    """A contract may set them in the type of its text, so that only their numbers tell them.

    They count up, and each has text under it, as the items of a list or a contents page have not.
    """
    series: list[list[tuple[SectionNumber, Draft]]] = []
    for at, draft in enumerate(drafts[:-1]):
        number = draft.number if draft.is_line and draft.block.style else None
        if not number or len(number.path) > 1:
            continue
        is_lone = number.length == len(draft.title) and at + 2 < len(drafts)
        title, following = drafts[at + is_lone : at + is_lone + 2]
        if title.is_line and _is_clause_title(without_number(title.title), following):
            begun = (x for x in reversed(series[-_MOST_SERIES:]) if number.follows(x[-1][0]))
            if not (titles := next(begun, None)):
                series.append(titles := [])
            titles.append((number, title))
    for titles in (titles for titles in series if len(titles) >= _LEAST_CLAUSES):
        for _, title in titles:
            title.promote()


def _is_clause_title(words: str, following: Draft) -> bool:
    if not _TITLE.fullmatch(words.removesuffix(".")):
        return False
    if not (following.is_prose or ends_sentence(following.title)):
        return False
    if following.number and not following.number.opens_series:
        return False
    # A step of an instruction is a sentence, with small letters.
    is_titled = all(word[0].isupper() for word in words.split() if len(word) > _LONGEST_SMALL_WORD)
    has_clauses = following.number is not None and len(following.number.path) > 1
    return words[0].isupper() and (is_titled or has_clauses)


def demote_addresses(drafts: list[Draft]) -> None:
    """A line with a postcode, and the street and the name that stand over it in the same type."""
    below: Draft | None = None  # the line of an address under this one
    has_street = False
    for draft in reversed(drafts):
        style = draft.block.style
        if not (style and draft.is_line):
            below = None
            continue
        is_street = bool(_STREET.search(draft.title))
        is_alike = below and below.block.style and _face(below.block.style) == _face(style)
        if _POSTCODE.search(draft.title) or (is_alike and is_street):
            below, has_street = draft, is_street
        elif is_alike and has_street and not draft.number:  # the name
            below = None
        else:
            below = None
            continue
        if draft.is_heading and not _is_largest(draft, drafts):
            draft.demote()


def _reads_as_title(draft: Draft) -> bool:
    if not draft.is_line or len(draft.block.text) > _LONGEST_PROMOTED or "\n" in draft.block.text:
        return False
    if draft.block.kind == "list_item" and not draft.number:
        return False
    words = draft.title[draft.number.length if draft.number else 0 :]
    is_wordy = 2 * sum(map(str.isalpha, words)) > len(words) > 2 and "=" not in words
    opens = words[:1].isalpha() and not words[0].islower()
    return is_wordy and opens and words[-1] not in ".,;:。" and not LEADER.search(words)


def _is_numbered_heading(draft: Draft, following: Draft, text: Typography | None) -> bool:
    if draft.block.text.startswith("**") and draft.block.text.endswith("**"):
        return True
    style = draft.block.style
    if style and style.font:
        return style.bold or _stands_out(style, text or following.block.style)
    is_next_clause = following.number and len(following.number.path) > 1
    return following.is_prose and not is_next_clause


def _stands_out(style: Typography, text: Typography | None) -> bool:
    if not text or not style.font or style.lines > 1 or style.size < _LEAST_SIZE * text.size:
        return False
    return style.font != text.font or style.size > _LARGER * text.size


def _face(style: Typography) -> tuple[str, float]:
    return style.font, style.size


def merge_split_headings(drafts: list[Draft]) -> list[Draft]:
    """Makes one heading of "Chapter 2" and its title, or of a title's lines."""
    merged: list[Draft] = []
    for draft in drafts:
        if draft.is_heading and merged and _begins(merged[-1], draft):
            first = merged.pop()
            first.promote()
            text = f"{first.block.text} {draft.block.text}"
            boxes = first.block.boxes + draft.block.boxes
            boxes = (BoundingBox.around(boxes),) if boxes else ()
            block = replace(draft.block, text=text, boxes=boxes, gap=first.block.gap)
            merged.append(Draft(replace(block, doubts=first.block.doubts + block.doubts)))
        else:
            merged.append(draft)
    return merged


def _begins(first: Draft, heading: Draft) -> bool:
    if not first.is_line or heading.number:
        return False
    if first.number and first.number.length == len(first.title):
        return first.is_heading or len(first.title) > 2
    if LONE_NAME.fullmatch(first.title):
        return " " not in heading.title
    a, b = first.block.style, heading.block.style
    if not (first.is_heading and a and b and a.font and _face(a) == _face(b)):
        return False
    is_wrapped = len(first.title) > _WRAPPED and not first.number and a.lines == 1
    return is_wrapped or first.title.endswith(":") or bool(LEADS_ON.search(first.title.lower()))


def take_running_heads(pages: list[list[Draft]], *, keep_margins: bool) -> list[list[Block]]:
    """Each page's new margin: a first line that gives an earlier heading again in smaller type.

    Such headers change with their section, too often to be found by their repetition.
    """
    sizes: dict[str, float] = {}
    margins = []
    for drafts in pages:
        found = [drafts.pop(0).block] if drafts[1:] and _repeats_heading(drafts[0], sizes) else []
        margins.append([block.as_margin() for block in found])
        for draft in drafts:
            if draft.is_heading and draft.block.style:
                sizes[_key(draft)] = max(draft.block.style.size, sizes.get(_key(draft), 0))
        if keep_margins:
            drafts[:0] = [Draft(replace(block.as_margin(), text=block.text)) for block in found]
    return margins


def _key(draft: Draft) -> str:
    return f"{draft.number and draft.number.path} {draft.letters[:_COMPARED]}"


def _repeats_heading(line: Draft, sizes: dict[str, float]) -> bool:
    block = line.block
    if not (line.is_line and block.style and block.edge_y is not None and block.edge_y < _TOP):
        return False
    is_smaller = block.style.size < _SMALLER * sizes.get(_key(line), 0)
    # Without a number, a sentence or a subheading may well begin with its section's words.
    return is_smaller and block.style.lines == 1 and line.number is not None
