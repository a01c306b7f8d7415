"""DocTags, the markup of granite-docling, as blocks.

Its makers' converter, docling-core, would load pandas and a document model for each page.
"""

import html
import re

from msgspec.structs import replace

from pagemill.document import Block, BlockKind, BoundingBox, Reading
from pagemill.document.table import Cell, Row, Table
from pagemill.engines.vlm.profiles.markdown import figure, normalise
from pagemill.engines.vlm.profiles.regions import reading_of
from pagemill.errors import PageError

_ITEMS = (
    r"text|paragraph|title|section_header_level_[1-6]|list_item|caption|footnote|reference"
    r"|formula|code|page_header|page_footer|otsl|document_index|picture|chart|handwritten_text"
    r"|checkbox_selected|checkbox_unselected"
)
_CELLS = "fcel|ecel|ched|rhed|srow|lcel|ucel|xcel"
_ITEM = re.compile(
    rf"<(?P<tag>{_ITEMS})>(?P<body>.*?)(?:</(?P=tag)>|\Z)|<(?P<list>/?(?:un)?ordered_list)>",
    re.DOTALL,
)
_TAG = re.compile(
    rf"</?(?:{_ITEMS}|{_CELLS}|nl|doctag|inline|form|smiles|page_break|(?:un)?ordered_list"
    r"|key_value_region|(?:key|value|link)_\d+)>"
)
_NOISE = re.compile(r"<loc_\d+>|<\|end_of_text\|>|<end_of_utterance>")
_CAPTION = re.compile(r"<caption>(.*?)(?:</caption>|\Z)", re.DOTALL)
_LANGUAGE = re.compile(r"\s*<_([^<>]{1,30})_>")
_PICTURE_CLASS = re.compile(r"\A\s*(?:<[a-z_]{1,40}>)+")
_CELL = re.compile(rf"<({_CELLS})>")
_SCRIPTS = re.compile(r"\$([_^])\{[^{}$]{1,80}\}\$(?:\$\1\{[^{}$]{1,80}\}\$)*")
_NUMBERED = re.compile(r"\d{1,9}[.)] ")
_LOCATION = re.compile(r"\s*" + r"<loc_(\d{1,4})>" * 4)
_GRID = 500  # locations count so many steps along each side of the image
_CHECK_BOXES = {"checkbox_selected": "- [x] ", "checkbox_unselected": "- [ ] "}
_KINDS: dict[str, BlockKind] = {"caption": "caption", "footnote": "footnote"}


def parse(answer: str) -> Reading:
    if not answer.startswith(("<doctag>", "<loc_")) and not _ITEM.match(answer):
        raise PageError(f"the answer is not DocTags: {answer[:40]!r}")
    blocks: list[Block] = []
    margins: list[Block] = []
    lists: list[int | None] = []  # for each open list, its last number; None for bullets
    position, in_list = 0, False
    for item in _ITEM.finditer(answer):
        blocks.append(Block("paragraph", _plain(answer[position : item.start()])))
        position, tag = item.end(), item["tag"]
        if item["list"] and item["list"].startswith("/"):
            del lists[-1:]
        elif item["list"]:
            in_list = in_list and bool(lists)
            lists.append(0 if item["list"] == "ordered_list" else None)
        elif tag in ("page_header", "page_footer"):
            margins.append(_located("margin", item["body"]))
        elif tag == "list_item":
            blocks.append(_list_item(item["body"], lists, gap="\n" if in_list else "\n\n"))
            in_list = True
        else:
            blocks += _blocks(tag, item["body"])
            in_list = False
    blocks.append(Block("paragraph", _plain(answer[position:])))
    blocks = [replace(block, text=normalise(block.text)) for block in blocks if block.text]
    return reading_of(blocks, [block for block in margins if block.text])


def _plain(body: str) -> str:
    """Text without tags. An element that was never closed holds all the later ones."""
    return " ".join(_TAG.sub(" ", _NOISE.sub("", body)).split())


def _located(kind: BlockKind, body: str) -> Block:
    found = _LOCATION.match(body)
    boxes = (BoundingBox.clipped(*(int(n) / _GRID for n in found.groups())),) if found else ()
    return Block(kind, _plain(body) if kind == "margin" else _with_scripts(_plain(body)), boxes)


def _with_scripts(text: str) -> str:
    """Outside a formula, DocTags have $^{2}$ for each raised character, and $_{2}$ if lowered."""

    def tagged(run: re.Match[str]) -> str:
        name = "sup" if run[1] == "^" else "sub"
        return f"<{name}>{''.join(re.findall(r'{(.*?)}', run[0]))}</{name}>"

    return _SCRIPTS.sub(tagged, text)


def _list_item(body: str, lists: list[int | None], gap: str) -> Block:
    item = _located("list_item", body)
    marker, text = "- ", item.text.lstrip("•·▪◦ ")
    if lists and lists[-1] is not None:
        lists[-1] += 1
        marker = f"{lists[-1]}. "
    if numbered := _NUMBERED.match(item.text):
        marker, text = numbered[0], item.text[numbered.end() :]
    level = min(max(len(lists), 1), 9)
    return replace(item, text=text, level=level, marker="    " * (level - 1) + marker, gap=gap)


def _blocks(tag: str, body: str) -> list[Block]:
    captions = [_located("caption", caption) for caption in _CAPTION.findall(body)]
    body = _CAPTION.sub("", body)
    block, before = _located(_KINDS.get(tag, "paragraph"), body), []
    body = _NOISE.sub("", body)
    if tag == "code":
        block = replace(block, kind="code", text=_code(body))
    elif first := _CELL.search(body):
        before = [Block("paragraph", _plain(_PICTURE_CLASS.sub("", body[: first.start()])))]
        block = Block.of_table(_table(body[first.start() :]), block.boxes)
    elif tag in ("picture", "chart"):
        block = replace(block, kind="figure", text=figure(_plain(_PICTURE_CLASS.sub("", body))))
    elif tag == "formula" and block.text:
        block = replace(block, kind="formula", text=rf"\[{block.text}\]")
    elif tag == "title":
        block = replace(block, kind="heading", level=1)
    elif tag.startswith("section_header"):
        block = replace(block, kind="heading", level=min(int(tag[-1]) + 1, 6))
    elif tag in _CHECK_BOXES:
        block = replace(block, kind="list_item", level=1, marker=_CHECK_BOXES[tag])
    return [*before, block, *captions]


def _code(body: str) -> str:
    language = ""
    if named := _LANGUAGE.match(body):
        language, body = named[1].lower().replace("unknown", ""), body[named.end() :]
    fence = "`" * max([2, *map(len, re.findall("`+", body))]) + "`"
    return "\n".join([fence + language, body.strip("\n"), fence])


def _table(body: str) -> Table:
    """OTSL gives a token to each place of the grid; lcel, ucel and xcel extend a neighbour."""
    rows: list[Row] = []
    above: list[Cell] = []
    for line in body.split("<nl>"):
        parts = _CELL.split(line)
        row: list[Cell] = []
        places: list[Cell] = []
        for column, (kind, text) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
            text = _plain(text)
            if kind == "lcel" and not text and places:
                cell = places[-1]
                cell.columns += bool(row) and cell is row[-1]
            elif kind in ("ucel", "xcel") and not text and column < len(above):
                cell = above[column]
                cell.rows += not places or cell is not places[-1]
            else:
                cell = Cell(_with_scripts(html.escape(text, quote=False)), kind in ("ched", "rhed"))
                row.append(cell)
            places.append(cell)
        if places:
            rows.append(Row(row))
            above = places
    return Table(rows)
