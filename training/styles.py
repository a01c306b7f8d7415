"""How a table looks: its widths, rules and fills, and the slips of whoever made it."""

import re
from dataclasses import replace

from training.columns import Column
from training.markup import Cell, Grid, Text
from training.wording import Writer

_FILLS = ["dddddd", "cceeff", "eeeeee", "f3e2c7", "d9ead3"]
_LETTER = 0.53  # ems
_SIDES = {"top", "bottom", "left", "right"}


def _length(cell: Cell, parting: str) -> float:
    """Of its longest line or word."""
    pieces = (x for text in cell.texts for x in re.split(parting, text.text) if not cell.turned)
    letters = (len(re.sub(r"\\[a-z]+|[_^{}$*`]", "", x).encode("gbk", "replace")) for x in pieces)
    return _LETTER * max(letters, default=1) + max((x.indent for x in cell.texts), default=0)


def set_widths(w: Writer, kind: str, grid: Grid, columns: list[Column], room: float) -> None:
    wraps_header = kind not in ("results", "sheet", "spreadsheet") and w.maybe(0.7)
    least, wanted = [], []
    for at, column in enumerate(columns):
        own = [cell for cell in grid.cells if cell.column == at and cell.columns == 1]
        may_wrap = [column.wraps or (wraps_header and x.row < grid.header_rows) for x in own]
        tight = [
            _length(x, "[ \n]" if wraps else "\n") for x, wraps in zip(own, may_wrap, strict=True)
        ]
        longest = max((_length(cell, "\n") for cell in own), default=1) + 2 * grid.pad_x
        least.append(
            max([*tight, (3 + 0.7 * longest**0.5) * column.wraps, 1]) * 1.08 + 2 * grid.pad_x
        )
        wanted.append(max(longest, least[-1]) if column.wraps else least[-1])
    spare = max(room * w.choice([1, 1, 0.8]) - sum(least), 0)
    lacks = [(a - b) ** 0.7 for a, b in zip(wanted, least, strict=True)]
    share = spare / (sum(lacks) or 1)
    grid.widths = [min(b + share * x, a) for a, b, x in zip(wanted, least, lacks, strict=True)]
    grid.wraps = {
        at for at, column in enumerate(columns) if column.wraps and grid.widths[at] < wanted[at]
    }
    spare = room - sum(grid.widths)
    if spare < 0:
        grid.size *= room / sum(grid.widths)
    elif w.maybe(
        {
            "results": 0.15,
            "statement": 0.9,
            "record": 1,
            "spreadsheet": 0.9,
            "sheet": 0.5,
            "pairs": 0.5,
            "terms": 0.3,
        }.get(kind, 0.7)
    ):
        spare *= w.choice([1, 1, w.random()])
        favoured = w.choice([0, 0, None] if kind == "statement" else [None, None, None, 0, 1])
        shares = [w.uniform(0.7, 1) + 25 * (at == favoured) for at in range(len(columns))]
        grid.widths = [
            x + spare * s / sum(shares) for x, s in zip(grid.widths, shares, strict=True)
        ]
        grid.is_fixed = True
    grid.is_fixed |= bool(grid.wraps) or wraps_header


def decorate(
    w: Writer, kind: str, ruling: str, grid: Grid, stubs: int, breaks: dict[int, str]
) -> None:
    """Gives it rules, fills, bold type, currency signs and leaders."""
    depth, width, height = grid.header_rows, len(grid.widths), len(grid.rows)
    fill = w.choice(_FILLS)
    fills_header, bold_header = (
        w.maybe(0.08 if kind in ("results", "statement") else 0.45),
        w.maybe(0.6),
    )
    stripes = w.choice([0, 1]) if w.maybe(0.45 if kind == "statement" else 0.18) else None
    fills_breaks, rules_groups, rules_spanners = w.maybe(0.2), w.maybe(0.7), w.maybe(0.8)
    bold_stubs, bold_totals = w.maybe(0.5 if kind in ("pairs", "record") else 0.12), w.maybe(0.5)
    highlight = w.choice([("row", height - 1), ("column", 0), ("column", w.randrange(width))])
    has_highlight, has_frame, is_open = w.maybe(0.12), w.maybe(0.5), w.maybe(0.15)
    sign = w.choice(["$", "$", "€", "£", "", ""]) * (kind in ("statement", "invoice"))
    leader = w.choice([".", ". "]) * (kind in ("statement", "statistics") and w.maybe(0.15))
    starts = {cell.column for cell in grid.cells if cell.row == 0}
    walls = w.choice([set(range(width)), starts, {stubs}, {at for at in starts if w.maybe(0.5)}])
    walls = walls - {0} if ruling == "walls" or (ruling == "three" and w.maybe(0.15)) else set()
    full_sums, rules_stub_heading = w.maybe(0.25), w.maybe(0.3)
    grid.is_booktabs = ruling in ("three", "sums") and w.maybe(0.75)
    grid.gap = w.choice([0, 0.3, 0.8]) if ruling in ("sums", "three") and stripes is None else 0
    grid.shades_lines = w.maybe(0.4)
    if ruling == "filled":
        grid.gap, grid.rule_color = w.choice([0, 0.15]), "ffffff"
    for cell in grid.cells:
        end, right = cell.row + cell.rows, cell.column + cell.columns
        is_header, role = cell.row < depth, breaks.get(cell.row)
        is_spanner = is_header and end < depth and cell.columns > 1
        frame = {"top": cell.row == 0, "bottom": end == height}
        sides = {"left": cell.column == 0, "right": right == width}
        if ruling in ("grid", "filled"):
            cell.borders = _SIDES - {
                side for side, is_outer in sides.items() if is_outer and is_open
            }
        elif ruling == "sums":
            if is_header and cell.texts and (cell.column or rules_stub_heading):
                cell.borders |= {"bottom"} if end == depth or rules_spanners else set()
            if full_sums and (end == depth or (is_header and cell.row == 0 and has_frame)):
                cell.borders.add("bottom")
            elif role == "total" and (cell.column or is_open):
                cell.borders |= {"top", "bottom"} if has_frame else {"top"}
        elif ruling != "none":
            if (
                end == depth
                or (is_spanner and rules_spanners)
                or (ruling == "level" and not is_header)
            ):
                cell.borders.add("bottom")
            if ruling != "head" and (ruling != "level" or has_frame):
                cell.borders |= {side for side, is_outer in frame.items() if is_outer}
            if ruling == "box" or (ruling == "walls" and has_frame):
                cell.borders |= {side for side, is_outer in sides.items() if is_outer}
            if role and rules_groups and ruling != "head" and cell.row > depth:
                cell.borders.add("top")
            if role == "section" and rules_groups and has_frame:
                cell.borders.add("bottom")
        if cell.column in walls:
            cell.borders.add("left")
        if (
            ruling == "filled"
            or (is_header and fills_header)
            or (not is_header and (cell.row - depth) % 2 == stripes and cell.rows == 1)
            or (role in ("section", "total") and fills_breaks)
            or (has_highlight and getattr(cell, highlight[0]) == highlight[1])
        ):
            cell.fill = fill
        for text in cell.texts:
            text.bold |= (
                bold_header
                if is_header
                else bold_stubs and (cell.column % 2 if kind == "record" else cell.column) == 0
            )
            text.bold |= bold_totals and role == "total"
            text.size *= 0.85 if is_header and kind == "statement" and has_frame else 1
            text.underline |= is_header and ruling == "none" and is_open
        if cell.texts and not is_header and role != "section":
            is_amount = cell.texts[0].align == "right" and cell.texts[0].text[-1] in "0123456789)"
            is_first = cell.row <= depth + (breaks.get(depth) == "section")
            cell.sign = sign * (is_amount and (role == "total" or is_first or kind == "invoice"))
            cell.leader = leader * (cell.column == 0 and not cell.turned and width > 2)


def roughen(w: Writer, grid: Grid, ruling: str) -> None:
    """What people do to a table by hand."""
    slips = w.choice([0, 0, 0, 0.03, 0.15])
    valigns = [w.choice(["top", "middle", "bottom"]) for _ in grid.widths] * w.maybe(0.12)
    inset = "\xa0" * w.randint(2, 8) * (grid.is_fixed and w.maybe(0.2))
    for cell in grid.cells:
        is_header = cell.row < grid.header_rows
        cell.valign = valigns[cell.column] if valigns and ruling == "grid" else cell.valign
        for at, text in enumerate(cell.texts):
            if text.align == "right" and not is_header and cell.column not in grid.wraps:
                text.text += inset[: int(4 * grid.widths[cell.column] - 2.4 * len(text.text)) // 2]
            if ruling == "grid" and w.maybe(slips):
                text.align = w.choice(["left", "center", "right"])
                text.space, text.underline = w.choice([0, 1.2]), w.maybe(0.2)
            if "\xa0" * 3 in text.text[:6] and text.align != "center":  # an item of a list
                text.indent, text.first_indent = w.choice([1.3, 1.3, 2.5]) if at else 1.3, -1.3


def frame_caption_and_note(w: Writer, grid: Grid, ruling: str) -> None:
    sides = _SIDES if ruling in ("grid", "box") else {"top", "bottom"}
    outer = Cell(0, 0, [], 1, len(grid.widths), borders=sides, is_outside=True)
    if w.maybe(0.7):
        note = w.choice(["Source: ", "Source: ", "Note: ", "* ", "^{1} "]) + w.label(2, 20)
        texts = [Text(note, size=w.choice([1, 0.85]), italic=w.maybe(0.2))]
        if w.maybe(0.35):
            texts = [Text(w.label(1, 5) + ":", bold=True)] * w.maybe(0.5)
            texts.append(Text(w.sentences(w.randint(2, 4))))
        fill = w.choice(["", *_FILLS]) * any(cell.fill for cell in grid.cells)
        grid.cells.append(replace(outer, row=len(grid.rows), texts=texts, fill=fill))
    if w.maybe(0.5):
        for cell in grid.cells:
            cell.row += 1
        caption = Text(f"Table {w.few(1, 20)}. {w.label(1, 14)}", bold=w.maybe(0.5))
        grid.cells.append(replace(outer, texts=[caption]))
        grid.header_rows += 1
