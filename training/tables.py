"""Random tables of the kinds that papers, accounts, reports and spreadsheets have."""

import re
from dataclasses import replace
from itertools import groupby, pairwise, product

from training.columns import Column, random_columns
from training.markup import Cell, Grid, Text
from training.styles import decorate, frame_caption_and_note, roughen, set_widths
from training.wording import Writer

# How often each kind is ruled in each way.
_RULINGS = ["grid", "three", "level", "head", "none", "walls", "box", "sums", "filled"]
_RULED = {
    "results": [3, 12, 2, 1, 0.6, 3, 1.5, 0, 0.2],
    "statement": [0.5, 1, 2, 1, 0.7, 0.3, 0.3, 10, 0.2],
    "statistics": [6, 4, 2, 1, 1, 3, 2, 0.5, 1],
    "text": [9, 3, 4, 1.5, 2.2, 0.7, 1, 0, 2],
    "sheet": [3, 0.5, 2, 2, 6, 0.5, 0.5, 0, 0.5],
    "invoice": [2, 2, 3, 3, 3, 1, 1, 0, 0.3],
    "pairs": [5, 1, 2, 0, 6, 0.3, 1, 0, 1.5],
    "terms": [0.5, 1, 0.3, 1, 10, 0.5, 0.5, 0, 0],
    "spreadsheet": [1, 0, 0.5, 1, 8, 0, 0, 0, 0],
    "record": [10, 0, 0, 0, 0, 0, 0, 0, 1.5],
}


def random_table(w: Writer, kind: str, room: float, most_rows: int) -> Grid:
    """`room` is the width that it may take."""
    size = w.choice([1, 1, 1, 0.9, 0.9, 0.8, 0.7, 0.6])
    room /= size
    columns, stubs = random_columns(w, kind, room)
    ruling = w.choices(_RULINGS, _RULED[kind])[0]
    if ruling in ("grid", "level", "filled") and kind in ("text", "pairs") and w.maybe(0.25):
        stacks = w.stacks()
        columns[1:] = [
            Column(stacks, x.align, True, 0.1) if w.maybe(0.7) else x for x in columns[1:]
        ]
    has_header = w.maybe(
        {"pairs": 0.25, "terms": 0.2, "sheet": 0.65, "record": 0, "text": 0.88}.get(kind, 0.95)
    )
    header = _header(w, kind, columns, stubs) if has_header else []
    if w.maybe({"statement": 0, "terms": 0, "pairs": 0.15, "record": 0.4}.get(kind, 0.1)):
        header = _with_title(w, header, len(columns))
    depth = max((cell.row + cell.rows for cell in header), default=0)
    most = {
        "text": 9,
        "invoice": 8,
        "pairs": 9,
        "record": 12,
        "terms": 22,
        "spreadsheet": 30,
        "sheet": w.choice([5, 45]),
        "results": 16,
    }.get(kind, 28)
    count = w.few(2, max(min(most, most_rows), 2)) + (w.maybe(0.8) - w.maybe(0.15) * has_header)
    body, breaks = _body(w, kind, ruling, columns, stubs, depth, count)
    if ruling == "grid" and header and w.maybe(0.06):  # to be filled in, or shaded as a plan
        for cell in body:
            cell.texts *= cell.column < stubs or w.maybe(0.05)
    if kind == "record":
        body = _with_wide_values(w, body, len(columns))
    grid = Grid([*header, *body], [], set(), header_rows=depth, size=size)
    grid.leading, grid.space = w.uniform(1.05, 1.4), w.choice([0.3, 0.6, 1, 1.5, 2.5])
    grid.pad_x = w.choice([0.08, 0.12, 0.3] if kind == "sheet" else [0.2, 0.3, 0.5, 0.6, 0.6, 1])
    grid.pad_y = w.choice([0, 0, 0.05, 0.1, 0.2, 0.35, 0.6])
    if kind == "spreadsheet":
        grid.pad_x, grid.pad_y = w.choice([0.07, 0.1, 0.1, 0.15, 0.2]), w.choice([0, 0.05])
    grid.is_centred = w.maybe(0.8 if kind == "results" else 0.2)
    set_widths(w, kind, grid, columns, room)
    decorate(w, kind, ruling, grid, stubs, breaks)
    if kind == "pairs" and ruling == "none" and grid.wraps and not header:
        lengths = [len(text.text) for cell in body for text in cell.texts]
        grid.is_table = max(lengths) < 70  # or else it is a list of definitions
    roughen(w, grid, ruling)
    if ruling in ("grid", "box", "level", "three", "filled") and w.maybe(0.14):
        frame_caption_and_note(w, grid, ruling)
    return grid


def _with_title(w: Writer, header: list[Cell], width: int) -> list[Cell]:
    title = Text(w.label(1, 7, w.case()), w.choice(["left", "center", "center"]))
    texts = [title, replace(title, text=w.label(3, 14), size=0.9)][: w.few(1, 2)]
    banner = Cell(0, 0, texts, 1, width, is_outside=len(texts) > 1)  # with a subtitle, a caption
    return [banner, *(replace(cell, row=cell.row + 1) for cell in header)]


def _with_wide_values(w: Writer, cells: list[Cell], width: int) -> list[Cell]:
    """As on a form, some rows have fewer fields than others."""
    kept = []
    for _, row in groupby(cells, key=lambda cell: cell.row):
        own, last = list(row), w.choice([width, width, width, 2, 2, 1])
        if len(own) == width and all(cell.rows == 1 for cell in own) and last < width:
            own = own[:last]
            own[-1].columns = width - last + 1
            own[-1].texts = [Text(x) for x in w.passages()().split("\n\n")]
        kept += own
    return kept


def _cuts(w: Writer, start: int, end: int) -> list[tuple[int, int]]:
    """Parts a run of columns or rows into groups, of one size or of several."""
    even = [size for size in range(2, 7) if (end - start) % size == 0]
    if even and w.maybe(0.6):
        return list(pairwise(range(start, end + 1, w.choice(even))))
    cuts = [start]
    while cuts[-1] < end:
        cuts.append(min(cuts[-1] + w.choice([1, 2, 2, 3, 3, 4, 6, 12]), end))
    return list(pairwise(cuts))


def _header(w: Writer, kind: str, columns: list[Column], stubs: int) -> list[Cell]:
    case, most = w.case(), w.choice([1, 2, 2, 3, 5, 7] if kind != "sheet" else [1, 2])
    is_turned = kind in ("statistics", "results") and len(columns) > 6 and w.maybe(0.08)
    has_groups = kind in ("results", "statement", "statistics") or w.maybe(0.12)
    depth = 1 + (has_groups and len(columns) > stubs + 1 and w.maybe(0.5))
    depth += depth == 2 and len(columns) > stubs + 3 and w.maybe(0.2)
    align = w.choice(["", "", "center"] if kind != "sheet" else ["", "left", "left", "center"])
    align = w.choice(["left", "left", "left", "", "center"]) if kind == "spreadsheet" else align
    most = 1 if kind == "spreadsheet" else most
    valign = w.choice(["top", "middle", "middle", "bottom", "bottom"])
    breaks = w.choice([0, 0, 0.3, 0.9]) * (kind != "sheet")

    def words() -> str:
        text = w.label(1, most, case) + f" {w.unit()}" * w.maybe(0.12)
        return re.sub(" ", lambda _: "\n" if w.maybe(breaks) else " ", text, count=3)

    leaves = [words] * 5
    if kind == "results":
        leaves += [w.acronym, w.name, w.symbol, w.counting(), lambda: f"{w.acronym()} ↑"]
    elif kind in ("statement", "statistics"):
        leaves += [w.periods()] * (9 if kind == "statement" else 2) + [w.counting()]
    leaf = w.choice(leaves)
    # A heading with none over or under it either spans the header's rows, or leaves them empty.
    spans_down = w.maybe(0.55 if kind == "results" else 0.85)
    lone_row = w.choice([0, depth - 1, depth - 1])
    cells = []

    def put(text: str, row: int, left: int, right: int, rows: int = 1) -> None:
        own = "center" if right > left + 1 else align or columns[left].align
        if left < stubs and w.maybe(0.6):
            own = columns[left].align
        texts = [Text(text, own.replace("justify", "left"))] if text else []
        cells.append(Cell(row, left, texts, rows, right - left, valign))
        cells[-1].turned = is_turned and row == depth - 1 and left >= stubs and "\n" not in text

    def alone(text: str, row: int, column: int) -> None:
        if spans_down or depth - row == 1:
            put(text, row, column, column + 1, depth - row)
        else:
            for at in range(row, depth):
                put(text * (at == max(lone_row, row)), at, column, column + 1)

    def group(row: int, left: int, right: int, repeated: list[str]) -> None:
        if row == depth - 1:
            for at in range(left, right):
                put(repeated[at - left] if repeated else leaf(), row, at, at + 1)
            return
        for start, end in _cuts(w, left, right):
            if end == start + 1:
                alone(words(), row, start)
            else:
                title = w.choice([w.label(1, 4, case)] * 4 + [w.name(), str(w.year())])
                put(title, row, start, end)
                group(row + 1, start, end, repeated)

    for at in range(stubs):
        note = f"({w.label(2, 5)})" if kind == "statement" and w.maybe(0.5) else words()
        alone(note * (at > 0 or w.maybe(0.45 if kind == "statement" else 0.85)), 0, at)
    group(0, stubs, len(columns), [leaf() for _ in columns] if w.maybe(0.7) else [])
    if kind in ("results", "statistics") and w.maybe(0.08):  # a row of units, or of numbers
        is_counted = w.maybe(0.3)
        for at in range(len(columns)):
            put((f"({at})" if is_counted else w.unit()) * (at >= stubs), depth, at, at + 1)
    if kind == "statement" and w.maybe(0.25):  # its units have a row of their own
        cells[0].texts = [Text(w.label(2, 6, "title"))] * w.maybe(0.5)
        lines = w.randint(1, 2)
        for cell in cells:
            cell.row += lines
        for row, at in product(range(lines), range(len(columns))):
            put(f"({w.label(2, 4)})" * (row == at == 0), row, at, at + 1)
    return cells


def _body(
    w: Writer, kind: str, ruling: str, columns: list[Column], stubs: int, top: int, count: int
) -> tuple[list[Cell], dict[int, str]]:
    """The cells, and the rows that open a "group", or are a "section"'s title or a "total"."""
    width = len(columns)
    valign = w.choice(["top", "top", "middle", "bottom"][: 3 + (kind == "statistics")])
    valign = w.choice(["bottom", "bottom", "top"]) if kind == "statement" else valign
    has_sections = w.maybe(
        {"terms": 0.03, "statement": 0.7, "statistics": 0.35, "results": 0.2}.get(kind, 0.1)
    )
    has_totals = w.maybe({"statement": 0.9, "statistics": 0.25}.get(kind, 0))
    is_grouped = (stubs > 1 and w.maybe(0.75)) or (kind == "text" and w.maybe(0.15))
    # A title at the left spans the table only where that shows, or in italics, as in TeX.
    section = Text("", "center" if kind != "statement" and w.maybe(0.35) else "left")
    section.bold, section.italic, colon = w.maybe(0.55), w.maybe(0.35), w.choice(["", ":"])
    is_shown = ruling in ("grid", "walls", "filled") and w.maybe(0.7)
    spans_across = is_shown or section.align == "center" or (w.has_math and section.italic)
    spans_down, spares_stub = w.maybe(0.7), section.align == "center" and width > 2 and w.maybe(0.3)
    has_errors = kind == "results" and not is_grouped and w.maybe(0.08)
    indent = w.choice([0, 0.7, 1, 1.5]) * has_sections * (columns[0].align == "left")
    hang = w.choice([0, 0.7, 1]) * (kind in ("statement", "statistics"))
    dash, merges = (
        w.choice(["", "–", "—", "-", "N/A", "..."]),
        w.choice([0] * 7 + [0.06, 0.2]) * (kind != "record"),
    )
    has_blanks, has_notes = w.maybe(0.35), kind == "invoice" and w.maybe(0.5)
    section.size = w.choice([1, 1, 0.8]) if section.bold else 1
    spaces_totals, repeats = kind == "statement" and w.maybe(0.3), w.maybe(0.12)
    headings = [w.label(1, 2) for _ in columns]
    is_turned, marks_best = w.maybe(0.1), kind == "results" and w.maybe(0.5)
    group_valign, parting = w.choice(["top", "middle", "middle"]), w.choice([0, 0, 0.3, 1])
    if ruling in ("grid", "level", "filled"):
        parting = w.choice([0, 0.3, 0.6, 1.2])
    cells: list[Cell] = []
    breaks: dict[int, str] = {}
    row = top

    def add_row(texts: list[list[Text]]) -> None:
        nonlocal row
        cells.extend(Cell(row, at, own, valign=valign) for at, own in enumerate(texts))
        row += 1

    def values(column: Column) -> list[Text]:
        text = dash if w.maybe(column.empty) else column.values()
        style = Text("", column.align, mono=column.mono, bold=marks_best and w.maybe(0.1))
        style.underline = marks_best and w.maybe(0.04)
        parts = filter(None, text.split("\n\n"))
        return [replace(style, text=x, space=parting * bool(at)) for at, x in enumerate(parts)]

    if kind == "text" and w.maybe(0.12):  # the rest of a row that the page before began
        rests = [w.words(w.few(1, 25)) + "." if x.wraps else "" for x in columns]
        add_row([[Text(rest)] * bool(rest and at) for at, rest in enumerate(rests)])
    for start, end in (
        _cuts(w, 0, count) if w.maybe(0.3) or has_sections or is_grouped else [(0, count)]
    ):
        if start and has_blanks and has_sections and kind != "results":
            add_row([[]] * width)
        breaks[row] = "group"
        for level in range(has_sections * (1 + (kind == "statement" and w.maybe(0.2)))):
            breaks[row] = "section"
            title = replace(section, text=w.label(1, 10) + colon, indent=level * indent / 2)
            add_row([*[[]] * spares_stub, [title], *[[]] * (width - 1 - spares_stub)])
            if spans_across or (len(title.text) > 50 and w.maybe(0.5)):
                del cells[1 + spares_stub - width :]
                cells[-1].columns = width - spares_stub
        if start and repeats and kind in ("results", "statistics") and not is_grouped:
            add_row(
                [
                    [Text(x, own.align, bold=section.bold)]
                    for x, own in zip(headings, columns, strict=True)
                ]
            )
        elif has_sections and spaces_totals and w.maybe(0.5):
            add_row([[]] * width)
        first = len(cells)
        for at in range(start, end):
            if has_totals and spaces_totals and at == end - 1 and at > start:
                add_row([[]] * width)
            add_row([values(column) for column in columns])
            own = cells[-width:]
            for text in own[0].texts:
                text.indent, text.first_indent = indent + hang, -hang
            if has_notes and w.maybe(0.8):
                noted = next(cell for cell, x in zip(own, columns, strict=True) if x.wraps)
                noted.texts.append(Text(w.label(2, 9), size=w.choice([1, 0.8, 0.85])))
            if has_totals and at == end - 1 and at > start:
                breaks[row - 1] = "total"
                own[0].texts = [
                    Text(f"Total {w.words(w.few(1, 4))}", indent=w.choice([0, 2 * indent]))
                ]
                own[0].texts *= w.maybe(0.9)
            if kind != "statement" and width > stubs + 1 and w.maybe(merges):
                left = w.randrange(stubs, width - 1)
                own[left].columns = w.choice([width - left, w.randint(2, width - left)])
                merged_text = w.choice([columns[left].values().split("\n")[0], w.label()])
                own[left].texts = [Text(merged_text or "-", "center")]
                for covered in own[left + 1 : left + own[left].columns]:
                    cells.remove(covered)
            if has_errors:
                errors = ([Text(f"({w.random():.3f})", x.align)] for x in columns[stubs:])
                add_row([*[[]] * stubs, *errors])
        merged = [0] * is_grouped + [w.randrange(width)] * w.maybe(2 * merges)
        for column in set(merged) if end > start + 1 else ():
            stack = [cell for cell in cells[first:] if cell.column == column]
            if (
                len(stack) != end - start
                or stack[-1].row - stack[0].row >= len(stack)
                or any(cell.columns > 1 for cell in stack)
            ):
                continue
            for cell in stack[1:]:
                cell.texts = []
                if spans_down:
                    cells.remove(cell)
            if spans_down:
                stack[0].rows, stack[0].valign = len(stack), group_valign
                stack[0].turned = is_turned and len(stack) > 3 and not columns[column].wraps
    if kind == "invoice" and w.maybe(0.6):
        for _ in range(w.randint(1, 3)):
            breaks[row] = "total"
            label = Text(w.choice(["Total", "Subtotal", w.label(1, 2)]), "right")
            add_row([*[[]] * (width - 2), [label], values(columns[-1])])
    return cells, breaks
