"""Random text that is no table, though much of it stands in rows and columns.

Each function fills a column that is `room` ems wide.
"""

from collections.abc import Callable
from dataclasses import replace

from training.markup import Beside, Block, Cell, Drawing, Grid, Shape, Text
from training.wording import Writer

_MARKERS = [
    "•",
    "–",
    "{n}.",
    "({n})",
    "{a})",
    "({a})",
    "[{n}]",
    "4.{n}",
    "{n}",
    "2.1.{n}",
    "*",
    "o",
]


def _laid_out(rows: list[list[Text | None]], widths: list[float], pad_y: float = 0) -> Grid:
    cells = [
        Cell(row, column, [text] if text else [])
        for row, texts in enumerate(rows)
        for column, text in enumerate(texts)
    ]
    grid = Grid(cells, widths, set(range(len(widths))), is_table=False, is_fixed=True)
    return replace(grid, pad_x=0.1, pad_y=pad_y, space=0.5)


def columns_beside(
    w: Writer, room: float, shares: list[float], fill: Callable[[float], list[Block]]
) -> Beside:
    gap, frames = w.choice([1, 1.5, 2, 3]), w.choice(["", "", "", "", "box", "fill", "rule"])
    widths = [(room - gap * (len(shares) - 1)) * share / sum(shares) for share in shares]
    framed = {at for at, share in enumerate(shares) if share == min(shares) and frames}
    if frames != "rule" and len(framed) > 1 and w.maybe(0.5):
        framed = set()
    columns = [fill(width - 1.2 * (at in framed)) for at, width in enumerate(widths)]
    return Beside(columns, widths, gap, frames, framed)


def paragraph(w: Writer, room: float) -> list[Block]:
    text = w.sentences(w.few(1, 6)) if w.maybe(0.85) else w.label(2, 8) + w.choice(".:")
    if w.has_math and w.maybe(0.3):
        text += f" ${w.math(w.few(1, 4))}$ {w.words(9)}."
    return [Text(text, w.align, first_indent=w.indent, space=w.choice([0.4, 0.8, 1.2]))]


def heading(w: Writer, room: float) -> list[Block]:
    title = Text(w.label(1, 7, w.case()), size=w.choice([1, 1.2, 1.5]), bold=w.maybe(0.8))
    if room < 18 or w.maybe(0.5):
        return [replace(title, space=1, align=w.choice(["left", "left", "center"]))]
    form = w.choice(["{}", "{}.", "3.{}", "Item {}.", "Article {}"])
    rows: list[list[Text | None]] = [
        [replace(title, text=form.format(w.few(1, 9))), replace(title)]
    ]
    if w.maybe(0.2):  # with a tag at the right
        return [
            _laid_out(
                [[title, Text(w.label(1, 2, w.case()), "right", bold=True)]],
                [0.7 * room, 0.3 * room],
            )
        ]
    if w.maybe(0.3):
        rows.append([replace(title, text="3.1.1"), replace(title, text=w.label(1, 5))])
    tab = (2 + len(form) / 2 + w.random() * 2) * title.size
    return [replace(_laid_out(rows, [tab, max(room - tab, 4)], 0.3), space=1)]


def items(w: Writer, room: float) -> list[Block]:
    """Lists, numbered clauses, footnotes and references."""
    marker, most, stop = w.choice(_MARKERS), w.choice([3, 8, 20, 50]), w.choice(["", ".", ";"])
    if marker in ("{n}", "4.{n}", "2.1.{n}"):  # with short entries, those are a table
        most = max(most, 20)
    is_cited, start, case = w.maybe(0.07), w.choice([1, 1, 7]), w.case()
    rows: list[list[Text | None]] = []
    for at in range(start, start + w.randint(2, 8)):
        mark = (
            f"[{w.acronym()}{w.few(10, 99)}]" if is_cited else marker.format(n=at, a=chr(96 + at))
        )
        text = w.sentences(2) if is_cited else w.label(most // 4 + 1, most, case) + stop
        rows.append([None, Text(mark), Text(text, w.align)])
    indent, tab = w.choice([0.2, 1.5, 3]), 5.5 if is_cited else len(marker) / 3 + w.uniform(1, 3)
    grid = _laid_out(rows, [indent, tab, max(room - indent - tab, 5)], w.choice([0, 0.15, 0.4]))
    return [replace(grid, size=w.choice([1, 1, 0.85]))]


def outline(w: Writer, room: float) -> list[Block]:
    """Nested lists, and the indented entries of a reference manual."""
    step, space = w.uniform(1.2, 4), w.choice([0, 0.3, 0.6])
    marks = [w.choice(["", "", "•", "–", "o", "1.", "(a)", "□"]) for _ in range(4)]
    styles = [Text("", bold=w.maybe(0.3), mono=w.maybe(0.15), italic=w.maybe(0.15)) for _ in marks]
    run_in = f"*{{{w.label(1, 1)}}}" + w.choice([" ", "\xa0" * 3])
    makers = [
        w.codes(),
        w.labels(2),
        w.labels(5),
        w.labels(30),
        lambda: run_in + w.words(w.few(1, 5)),
    ]
    texts = [w.choice(makers) for _ in marks]
    blocks: list[Block] = []
    level = 0
    for _ in range(w.randint(5, 20)):
        indent = min(level * step, room - 12)
        text = replace(styles[level], text=texts[level]())
        if marks[level]:
            item = _laid_out(
                [[None, Text(marks[level]), text]], [indent + 0.3, 1.8, room - indent - 2.1]
            )
            blocks.append(replace(item, space=max(space - 0.3, 0)))
        else:
            blocks.append(replace(text, indent=indent, space=space))
        level = w.choice([0, level, level, min(level + 1, 3), min(level + 1, 3), max(level - 1, 0)])
    return blocks


def definitions(w: Writer, room: float) -> list[Block]:
    """Terms that hang out of their paragraphs. A long one has a line of its own."""
    term = Text("", bold=w.maybe(0.4), mono=w.maybe(0.4), italic=w.maybe(0.2))
    terms = w.choice([w.codes(), w.acronym, lambda: w.word().title() + ":", w.word, lambda: "Q:"])
    indent, tab, most, space = (
        w.choice([0.3, 3]),
        w.uniform(3, 8),
        w.randint(1, 4),
        w.choice([0, 0.2, 0.5]),
    )
    blocks: list[Block] = []
    for at in range(w.randint(2, 9)):
        own: Text | None = replace(term, text=(name := terms()))
        if own and 0.6 * len(name) > tab - 0.5:
            blocks.append(replace(own, indent=indent, space=space))
            own = None
        text = Text(w.sentences(w.few(1 + (at % 2 == 0), most + 1)), w.align)
        row = _laid_out([[None, own, text]], [indent, tab, room - indent - tab])
        blocks.append(replace(row, space=space * bool(own)))
    return blocks


def boxed_rows(w: Writer, room: float) -> list[Block]:
    """One column, whose rows are ruled or filled one by one, is no table."""
    blocks = w.choice([outline, outline, paragraph, items])(w, room - 2)
    if w.maybe(0.6):
        mono, indent = w.maybe(0.5), w.choice([0, 0, 3])
        texts = w.choice([w.labels(4), w.labels(12), lambda: f"{w.word()}  {w.codes()()}"])
        rows = [[Text(texts(), mono=mono, indent=w.few(0, indent))] for _ in range(w.few(3, 20))]
        grid = _laid_out(list(map(list, rows)), [room * w.uniform(0.6, 1)], w.choice([0, 0.3]))
        sides, fill = w.choice(
            [({"top", "bottom"}, ""), (set(), "eeeeee"), ({"top", "bottom", "left", "right"}, "")]
        )
        for cell in grid.cells:
            cell.borders, cell.fill = sides, fill
        return [grid]
    title = Beside([[Text(w.label(1, 6), bold=True)]], [room], 0, w.choice(["box", "fill"]), {0})
    return [title, Beside([blocks], [room], 0, w.choice(["box", "fill"]), {0}, space=0)]


def names(w: Writer, room: float) -> list[Block]:
    """Authors, in centred lines."""
    gap, bold, mark = "\xa0" * w.randint(3, 12), w.maybe(0.5), w.choice(["", "^{1}", "^{2,*}"])
    counts = [w.randint(2, max(2, int(room / 11))) for _ in range(w.randint(1, 6))]
    lines = (gap.join(w.label(2, 2, "title") + mark for _ in range(count)) for count in counts)
    return [Text(line, "center", bold=bold, space=0.2) for line in lines]


def contents(w: Writer, room: float) -> list[Block]:
    """Or an index. With leaders it is text. Without any, it is a table."""
    leader, is_numbered = w.choice(["", ".", ".", ". ", ".  ", ".  "]), w.maybe(0.7)
    leads_chapters, page, space = w.maybe(0.4), w.few(1, 90), w.choice([0, 0, 0.3])
    titles, numbers = w.choice([w.labels(3), w.labels(8), w.codes()]), [w.few(0, 9), 0, 0]
    step = w.choice([0, 1.5, 2.3]) * bool(leader)
    rows: list[list[Text | None]] = []
    blocks: list[Block] = []
    level = 0
    for _ in range(w.randint(4, 26)):
        numbers = [*numbers[:level], numbers[level] + 1, 0, 0][:3]
        number = Text(".".join(map(str, numbers[: level + 1])), bold=not level)
        page += w.few(0, 9)
        title, last = Text(titles(), bold=not level and is_numbered), Text(str(page), "right")
        rows.append([number if is_numbered else None, title, last])
        widths = [0.3 + step * level, (1.8 + level * 0.8) * is_numbered + 0.3]
        entry = _laid_out([[None, *rows[-1]]], [*widths, room - sum(widths) - 2, 2])
        entry.cells[2].leader = leader * (leads_chapters or level > 0)
        blocks.append(replace(entry, space=space + 0.6 * (not level and is_numbered)))
        level = w.choice([0, 1, 1, level or 1, level or 1, min(level + 1, 2)])
    if leader:
        return blocks
    tab = 3.2 if is_numbered else 0.3
    return [replace(_laid_out(rows, [tab, room - tab - 2, 2], space), is_table=True, space=1.5)]


def listing(w: Writer, room: float) -> list[Block]:
    comment = w.choice(["#", "//", "%", "--", ";"])
    forms = ["{a} = {b}({c}, {n})", "{a}: {n}", "if ({a} > {n}) {{", "}}", "return {a};", ""]
    forms += ["{a}:", "int   {a:10} = {n};", "\\{a}{{{b}}}", "{a:12} {b};", "{a:12}= {b}", "end"]
    forms += ["{a:9.8} {n:>5} {b:9.8} {n}", "{a:7.6} {b:.5}, 0x{n:02X}", "$ {a} --{b} {c}/{a}"]
    forms += [
        "{a}: 0x{n:04X} from {b:.3}({n})",
        "[{n:4}] {a} {b} {c}",
        "<{a} {b}={n}>",
        "{a} {b} {c}",
    ]
    forms += ["#define {a:14} {n}", "a {n} {n:.1f}", "{a:14} -- {b} {c} {a}", "{a:8.7} := {n:>4} ;"]
    forms, depth = w.sample(forms, w.few(1, 7)), w.choice([0, 0, 3])
    forms += ["{a} {b} := {c}"] * (len(forms) == 1 and not forms[0])
    is_numbered, comments, lines = w.maybe(0.35), w.choice([0, 0.3, 0.9]), []
    for at in range(1, w.few(3, 24)):
        code = w.choice(forms).format(a=w.word(), b=w.word(), c=w.word(), n=w.few(0, 999))
        code = "  " * w.few(0, depth) + code
        if code.strip() and w.maybe(comments):
            code = f"{code:32} {comment} {w.words(w.few(1, 5))}"
        lines.append(
            (f"{at:2}   " * is_numbered + code)[: int((room - 3) / 0.53)].replace(" ", "\xa0")
        )
        lines[-1] = lines[-1].replace("$", ">") if w.has_math else lines[-1]
    text = Text("\n".join(x or "\xa0" for x in lines), size=0.85, mono=True, space=0.5)
    text = replace(text, mono=w.maybe(0.9) or len(forms) < 4, indent=w.choice([0, 2]))
    return [Beside([[text]], [room], 0, w.choice(["", "", "box", "fill"]), {0})]


def quiz(w: Writer, room: float) -> list[Block]:
    form = w.choice(["{}.", "({})", "{})", "□", "○", "{}"])
    form += w.choice([" ", "\xa0" * 3]) if form != "{}" else "\xa0" * 4
    asks = w.choice(["{}. ", "{})\xa0\xa0\xa0", f"*{{{{{w.label(1, 1)} {{}}}}}}\xa0\xa0\xa0"])
    letters = w.choice(["ABCDEF", "abcdef", "123456"])
    blocks: list[Block] = []
    for number in range(1, w.randint(2, 5)):
        across = w.choice([1, 1, 2, 2, 3, 4] if room > 30 else [1, 2])
        values = w.choice([w.labels(2), w.labels(4), w.numbers()])
        count = 6 if across == 3 else 4
        options = [Text(form.format(x) + values()) for x in letters[:count]]
        rows = [[None, *options[at : at + across]] for at in range(0, count, across)]
        blocks.append(Text(f"{asks.format(number)}{w.label(4, 16)}{w.choice('??.:')}", space=0.6))
        blocks.append(_laid_out(rows, [1, *[(room - 1) / across] * across], 0.1))
    return blocks


def cards(w: Writer, room: float) -> list[Block]:
    """Features, key figures, authors and signatures."""
    kind, align = w.randrange(4), w.choice(["left", "center"])
    size, amounts = w.choice([1, 1.1, 1.3]), w.measurements()

    def card(width: float) -> list[Block]:
        title = Text(w.label(1, 3, "title"), align, size, bold=True)
        if kind == 0:
            return [title, Text(w.sentences(w.few(1, 2)), align, space=0.3)]
        if kind == 1:
            return [Text(amounts(), align, 2, True), Text(w.label(1, 6), align, 0.9)]
        if kind == 2:
            mail = Text(f"{w.word()}@{w.word()}.org", align, 0.9)
            return [title, *(Text(w.label(2, 4, "title"), align) for _ in range(w.few(1, 3))), mail]
        return [Text("_" * int(width * 1.5)), title, Text(w.label(1, 3)), Text("Date:")]

    shares = [1.0] * w.randint(2, 4)
    first = columns_beside(w, room, shares, card)
    more = [replace(first, columns=[card(x) for x in first.widths]) for _ in range(w.few(0, 2))]
    return [first, *more]


def short_lists(w: Writer, room: float) -> list[Block]:
    """An index, or a list that is set in columns."""
    form, case = (
        w.choice(
            [
                "• {w}",
                "{w}, {n}",
                "{w}, {n}, {n}1",
                "□ {w}",
                "– {w}",
                "{w}",
                "{w}, {n}–{n}2, {n}7",
                "{w}, {n}, {n}3, {n}8",
            ]
        ),
        w.case(),
    )
    count = w.few(3, 30)

    def column(width: float) -> list[Block]:
        entries = range(count - w.few(0, 2))
        return [Text(form.format(w=w.label(1, 3, case), n=w.few(1, 400))) for _ in entries]

    return [columns_beside(w, room, [1.0] * w.randint(2, 3 if room > 30 else 2), column)]


def dated_entries(w: Writer, room: float) -> list[Block]:
    """As in a curriculum vitae, or a manual that names each function's kind at the right."""
    dates = w.choice([w.dates(), lambda: f"{w.year()} – {w.year()}", lambda: f"[{w.label(1, 1)}]"])
    blocks: list[Block] = []
    for _ in range(w.randint(1, 4)):
        rows: list[list[Text | None]] = [[Text(w.label(2, 5), bold=True), Text(dates(), "right")]]
        blocks.append(_laid_out(rows, [room * 0.65, room * 0.35]))
        blocks += w.choice([paragraph, items])(w, room)
    return blocks


def side_heads(w: Writer, room: float) -> list[Block]:
    width, is_note = w.uniform(6, 11), w.maybe(0.5)
    blocks: list[Block] = []
    for _ in range(w.randint(1, 3)):
        head = Text(w.label(1, 7 if is_note else 2), size=0.8 if is_note else 1.2, bold=not is_note)
        body: list[Block] = [Text(w.sentences(w.randint(3, 5)), w.align)]
        blocks.append(Beside([[head], body], [width, room - width - 1.5]))
    return blocks


def numbered_lines(w: Writer, room: float) -> list[Block]:
    """Of a manuscript, a pleading or an algorithm."""
    start, is_code = w.choice([1, 1, 214]), w.has_math and w.maybe(0.5)
    rows: list[list[Text | None]] = []
    for at in range(start, start + w.randint(5, 16)):
        text = Text(w.words(40)[: int((room - 4) * w.uniform(1.6, 1.8))].strip(), indent=1)
        if is_code:
            text = Text(f"{w.words(w.few(1, 3))} ${w.math(2)}$", indent=w.few(1, 4))
        rows.append(
            [Text(f"{at}{':' * is_code}", "right", w.choice([0.8]) if is_code else 1), text]
        )
    return [_laid_out(rows, [2, max(room - 2, 5)], w.choice([0, 0.4]))]


def form(w: Writer, room: float) -> list[Block]:
    across = 1 + (room > 30 and w.maybe(0.7))
    rows: list[list[Text | None]] = [
        [Text(f"{w.label(1, 2)}: {'_' * w.randint(8, 18)}") for _ in range(across)]
        for _ in range(w.randint(2, 5))
    ]
    return [_laid_out(rows, [room / across] * across, 0.4)]


def equations(w: Writer, room: float) -> list[Block]:
    rows = range(w.randint(2, 4))
    cells = range(w.randint(2, 4))
    matrix = r" \\ ".join(" & ".join(w.math(1) for _ in cells) for _ in rows)
    lines = r" \\ ".join(f"{w.math(1)} &= {w.math(w.few(1, 3))}" for _ in rows)
    cases = r" \\ ".join(rf"{w.math(2)} & \text{{if }} {w.math(2)}" for _ in rows)
    forms = [
        rf"\begin{{equation}} {w.math(4)} \end{{equation}}",
        rf"\begin{{align}} {lines} \end{{align}}",
        rf"\[ A = \begin{{pmatrix}} {matrix} \end{{pmatrix}} \]",
        rf"\begin{{equation}} f = \begin{{cases}} {cases} \end{{cases}} \end{{equation}}",
    ]
    return [Text(f"{w.label(3, 12)} $${w.choice(forms)}$$ {w.words(w.few(2, 15))}.", space=0.4)]


def running_head(w: Writer, room: float) -> list[Block]:
    parts = [w.label(2, 6, w.case()), w.dates()(), f"Page {w.few(1, 99)}", str(w.few(1, 300)), ""]
    rows: list[list[Text | None]] = [
        [
            Text(x, align, 0.85) if x else None
            for x, align in zip(w.sample(parts, 3), ("left", "center", "right"), strict=True)
        ]
        for _ in range(w.few(1, 2))
    ]
    rule = Drawing(0.2, [Shape(0, 0, room, 0.05)] * w.maybe(0.5), space=0.1)
    head = replace(_laid_out(rows, [room / 3] * 3), space=w.choice([1.5, 3]))
    return [head, rule, Drawing(w.choice([0.5, 2]), [])]
