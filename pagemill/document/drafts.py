"""A block while the passes decide whether it is a heading, and of which level."""

import re
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from pagemill.document.blocks import Block
from pagemill.document.numbering import SectionNumber, section_number, without_number
from pagemill.document.wording import letters_of, unmarked

LONGEST_TITLE = 250  # characters
_EMPHASIS = re.compile(r"(?<!\\)\*+|</?[bi]>")


@dataclass(eq=False)
class Draft:
    block: Block
    outline_path: tuple[int, ...] = ()  # its entry in the file's outline, after those above it
    contents_indent: float | None = None  # of its line on the contents page

    @cached_property
    def title(self) -> str:
        """How it begins, without markup."""
        return unmarked(self.block.marker + self.block.text[: 2 * LONGEST_TITLE])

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
        return is_text and 0 < len(self.block.text) < LONGEST_TITLE

    @property
    def is_prose(self) -> bool:
        return self.block.kind in ("paragraph", "list_item") and len(self.block.text) > 100

    def promote(self) -> None:
        if self.is_heading:
            return
        marker = self.block.marker.strip()
        words = _EMPHASIS.sub("", self.block.text).split()
        text = " ".join([marker, *words] if marker[:1].isalnum() or "(" in marker else words)
        self.block = replace(self.block, kind="heading", text=text, level=2, marker="")

    def demote(self) -> None:
        self.block = replace(self.block, kind="paragraph", level=0)
