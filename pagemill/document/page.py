"""What an engine makes of a page, and the finished page that a checkpoint keeps."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from pagemill.document.blocks import Block, to_markdown
from pagemill.document.geometry import BoundingBox
from pagemill.document.inline import strip_markup
from pagemill.document.numbering import without_number
from pagemill.document.wording import letters_of

PageStatus = Literal["ok", "blank", "suspect", "fallback", "failed"]
_MOST_REASONS = 3
WHOLE_PAGE = BoundingBox(0, 0, 1, 1)  # the box of a doubt that is about no one place


class Repair(Struct, frozen=True, omit_defaults=True, gc=False):
    """A change to a model's answer. Text that was put back has no `before`; removed, no `after`."""

    before: str
    after: str
    kind: Literal["", "table", "formula"] = ""  # empty for words and numbers


class Doubt(Struct, frozen=True, omit_defaults=True, gc=False):
    """One reason to think that a page's text is wrong."""

    kind: str
    reason: str  # as a person is told it
    box: BoundingBox | None = None  # where on the page, if that is known
    block: int | None = None  # an index into the reading's blocks, if that is known
    seen: str = ""  # what the page shows there, if that is known


class PlacedWord(NamedTuple):
    """From the left end of its baseline to the right, in shares of the page as it is displayed."""

    text: str  # with the space after it, if there is one
    x0: float
    y0: float
    x1: float
    y1: float
    size: float  # of its type, as a share of the page's height


class OutlineEntry(Struct, frozen=True, array_like=True, gc=False):
    """A heading as the file declares it, in a bookmark or a tag."""

    title: str
    level: int  # from 1


class AnswerFormat(Struct, frozen=True, array_like=True):
    """How a model's raw answer is parsed."""

    name: str  # a profile's `format`
    image: tuple[int, int] | None  # the width and height of what the model was shown
    layout: dict[str, str | int]  # a profile's `layout`, if its format has one


class Reading(Struct, kw_only=True, omit_defaults=True):
    """One engine's result for one page."""

    blocks: list[Block] = []  # in reading order
    margin_blocks: list[Block] = []  # headers, footers, page numbers and stamps
    engine: str | None = None  # None if no engine read it
    doubts: list[Doubt] = []  # any makes the page suspect
    doubt: str = ""  # an engine's short way to state one; the cascade moves it into `doubts`
    agreement: float | None = None  # of a model's answer with the page, from 0 to 1, if checked
    repairs: list[Repair] = []  # made to a model's answer, from the page
    raw_answer: str = ""  # as the model sent it
    answer_format: AnswerFormat | None = None
    rotation: int = 0  # the counter-clockwise turn, in degrees, that set the page upright
    language: str | None = None
    is_table: bool = False
    is_diagram: bool = False
    words: list[PlacedWord] = []  # as OCR read them, for the searchable PDF

    @property
    def text(self) -> str:
        return to_markdown(self.blocks)

    @property
    def reason(self) -> str:
        """Its first few doubts, in one line."""
        reasons = dict.fromkeys(doubt.reason for doubt in self.doubts if doubt.reason)
        return "; ".join(list(reasons)[:_MOST_REASONS])

    @property
    def doubt_boxes(self) -> list[BoundingBox]:
        return [doubt.box for doubt in self.doubts if doubt.box and doubt.box != WHOLE_PAGE]

    @property
    def merit(self) -> tuple[bool, float]:
        """Orders two readings of one page."""
        return not self.reason, self.agreement or 0

    @property
    def margins(self) -> list[str]:
        return [block.text for block in self.margin_blocks]

    def doubted(self, kind: str, reason: str) -> "Reading":
        """With one more doubt, about the page as a whole."""
        return self.with_doubts([Doubt(kind, reason)])

    def with_doubts(self, more: Sequence[Doubt]) -> "Reading":
        return replace(self, doubts=[*self.doubts, *more])

    def rearranged(self, blocks: list[Block], new_margins: list[Block]) -> "Reading":
        """With these blocks in place of its own, and with more margins."""
        return replace(self, blocks=blocks, margin_blocks=self.margin_blocks + new_margins)

    def as_printed(self, outline: Sequence[OutlineEntry]) -> tuple[OutlineEntry, ...]:
        """The entries, with x's for each word that the page does not show.

        A bookmark or a tag still has the name that was blacked out of its heading.
        """
        if not outline:
            return ()
        printed = letters_of(strip_markup(" ".join([self.text, *self.margins])))

        def shown(word: re.Match[str]) -> str:
            return word[0] if letters_of(word[0]) in printed else "x" * len(word[0])

        def title(whole: str) -> str:
            words = without_number(whole)
            return whole.removesuffix(words) + re.sub(r"\w+", shown, words)

        return tuple(OutlineEntry(title(entry.title), entry.level) for entry in outline)

    def turned_back(self, degrees: int) -> "Reading":
        """With its boxes moved from the page after that turn to the page as it is displayed."""
        blocks = [block.turned_back(degrees) for block in self.blocks]
        margins = [block.turned_back(degrees) for block in self.margin_blocks]
        return replace(self, blocks=blocks, margin_blocks=margins)


class OtherReading(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a model made of a page for which another model's reading was kept."""

    model: str
    text: str
    doubt: str = ""


class Page(Struct, kw_only=True, omit_defaults=True):
    """A finished page. Its checkpoint's key is the file's content hash, `number` and `recipe`."""

    number: int = field(name="page")  # from 1
    recipe: str
    status: PageStatus
    reading: Reading = field(name="content", default_factory=Reading)
    reason: str = ""
    label: str = ""
    size: tuple[float, float] | None = None  # as displayed, in points; an image's in pixels
    layer: str = ""  # why the page's text layer was not trusted; empty if it was
    model: str = ""
    attempts: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    second_tokens: tuple[int, int] | None = None  # a second model's share, if it was asked
    others: tuple[OtherReading, ...] = ()
    seconds: float = 0
    run: int = 0  # the workspace's run that made it
    cpu_version: int = 1  # of the CPU engine, if that read it
    repair_version: int = 0  # of the checks that a model's answer last went through
    bookmarks: tuple[OutlineEntry, ...] = ()  # those that lead to it
    tagged_headings: tuple[OutlineEntry, ...] = ()
    # Its Markdown as an older assembly wrote it, by `Result.assembly_key`. It goes with the page.
    kept_text: dict[str, str] = {}

    @property
    def doubts(self) -> list[Doubt]:
        return self.reading.doubts

    @property
    def was_read_on_cpu(self) -> bool:
        return self.reading.engine in ("text", "ocr")

    @property
    def was_read_by_model(self) -> bool:
        return self.reading.engine == "vlm"

    def with_readings_of(self, loser: "Page") -> "Page":
        """For a checkpoint that replaces another: the other models' readings stay, one each."""
        readings = list(loser.others)
        if loser.was_read_by_model:
            readings.append(OtherReading(loser.model, loser.reading.text, loser.reason))
        by_model = {other.model: other for other in readings if other.model != self.model}
        if not by_model:
            return self
        by_model.update((other.model, other) for other in self.others)
        return replace(self, others=tuple(by_model[model] for model in sorted(by_model)))
