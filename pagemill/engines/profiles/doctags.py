"""DocTags, the markup of granite-docling, as Markdown.

Its makers' converter, docling-core, would load pandas and a document model for each page.
"""

import html
import re
from dataclasses import dataclass

from pagemill.engines.profiles.markdown import figure, normalise
from pagemill.errors import PageError
from pagemill.pages import Reading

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
_NUMBERED = re.compile(r"\d{1,9}[.)] ")
_PREFIXES = {"title": "# ", "checkbox_selected": "- [x] ", "checkbox_unselected": "- [ ] "}


def parse(answer: str) -> Reading:
    if not answer.startswith(("<doctag>", "<loc_")) and not _ITEM.match(answer):
        raise PageError(f"the answer is not DocTags: {answer[:40]!r}")
    answer = _NOISE.sub("", answer)
    blocks: list[str] = []
    margins: list[str] = []
    lists: list[int | None] = []  # for each open list, its last number; None for bullets
    position, in_list = 0, False
    for item in _ITEM.finditer(answer):
        if stray := _plain(answer[position : item.start()]):
            blocks.append(stray)
        position, tag = item.end(), item["tag"]
        if item["list"] and item["list"].startswith("/"):
            del lists[-1:]
        elif item["list"]:
            in_list = in_list and bool(lists)
            lists.append(0 if item["list"] == "ordered_list" else None)
        elif tag in ("page_header", "page_footer"):
            margins.append(_plain(item["body"]))
        elif tag == "list_item":
            line = _list_item(_plain(item["body"]), lists)
            blocks.append(f"{blocks.pop()}\n{line}" if in_list else line)
            in_list = True
        else:
            blocks.append(_block(tag, item["body"]))
            in_list = False
    blocks.append(_plain(answer[position:]))
    return Reading(
        engine="vlm",
        text=normalise("\n\n".join(filter(None, blocks))),
        margins=list(filter(None, margins)),
        is_table=2 * sum(len(b) for b in blocks if "<table>" in b) > sum(map(len, blocks)),
    )


def _plain(body: str) -> str:
    """Text without tags. An element that was never closed holds all the later ones."""
    return " ".join(_TAG.sub(" ", body).split())


def _list_item(text: str, lists: list[int | None]) -> str:
    marker = "- "
    if lists and lists[-1] is not None:
        lists[-1] += 1
        marker = f"{lists[-1]}. "
    indent = "    " * min(len(lists) - 1, 8)
    return indent + (text if _NUMBERED.match(text) else marker + text.lstrip("•·▪◦ "))


def _block(tag: str, body: str) -> str:
    captions = [_plain(caption) for caption in _CAPTION.findall(body)]
    body = _CAPTION.sub("", body)
    if tag == "code":
        block = _code(body)
    elif first := _CELL.search(body):
        before = _plain(_PICTURE_CLASS.sub("", body[: first.start()]))
        block = f"{before}\n\n{_table(body[first.start() :])}".lstrip()
    elif tag in ("picture", "chart"):
        block = figure(_plain(_PICTURE_CLASS.sub("", body)))
    elif not (text := _plain(body)):
        block = ""
    elif tag == "formula":
        block = rf"\[{text}\]"
    elif tag.startswith("section_header"):
        block = f"{'#' * min(int(tag[-1]) + 1, 6)} {text}"
    else:
        block = _PREFIXES.get(tag, "") + text
    return "\n\n".join(filter(None, [block, *captions]))


def _code(body: str) -> str:
    language = ""
    if named := _LANGUAGE.match(body):
        language, body = named[1].lower().replace("unknown", ""), body[named.end() :]
    fence = "`" * max([2, *map(len, re.findall("`+", body))]) + "`"
    return "\n".join([fence + language, body.strip("\n"), fence])


@dataclass
class _Cell:
    tag: str
    text: str
    rows: int = 1
    columns: int = 1

    def __str__(self) -> str:
        spans = {"rowspan": self.rows, "colspan": self.columns}
        attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
        return f"<{self.tag}{attributes}>{html.escape(self.text, quote=False)}</{self.tag}>"


def _table(body: str) -> str:
    """OTSL gives a token to each place of the grid; lcel, ucel and xcel extend a neighbour."""
    rows: list[list[_Cell]] = []
    above: list[_Cell] = []
    for line in body.split("<nl>"):
        parts = _CELL.split(line)
        row: list[_Cell] = []
        places: list[_Cell] = []
        for column, (kind, text) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
            text = _plain(text)
            if kind == "lcel" and not text and places:
                cell = places[-1]
                cell.columns += bool(row) and cell is row[-1]
            elif kind in ("ucel", "xcel") and not text and column < len(above):
                cell = above[column]
                cell.rows += not places or cell is not places[-1]
            else:
                cell = _Cell("th" if kind in ("ched", "rhed") else "td", text)
                row.append(cell)
            places.append(cell)
        if places:
            rows.append(row)
            above = places
    lines = (f"<tr>{''.join(map(str, row))}</tr>" for row in rows)
    return "\n".join(["<table>", *lines, "</table>"])
