"""Random pages: tables, the text that stands around them, and what only looks like a table."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

from training import drawings, passages
from training.markup import Beside, Block, Grid, Page, Text
from training.tables import random_table
from training.wording import Writer

_LANGUAGES = {"en": 80, "de": 5, "fr": 4, "es": 2, "ru": 3, "zh": 4, "ar": 2}
# How often each typesetter sets each kind of table.
_KINDS = {
    "results": {"tex": 14, "html": 1.5, "odf": 1.5},
    "statement": {"tex": 0.7, "html": 5, "odf": 2},
    "statistics": {"tex": 2, "html": 4, "odf": 4},
    "text": {"tex": 3, "html": 4, "odf": 6},
    "sheet": {"tex": 0.5, "html": 2, "odf": 3},
    "invoice": {"tex": 0.3, "html": 1.5, "odf": 1.5},
    "pairs": {"tex": 1.3, "html": 2, "odf": 2},
    "record": {"tex": 0.2, "html": 0.8, "odf": 1.5},
    "terms": {"tex": 2.5, "html": 2, "odf": 2},
    "spreadsheet": {"tex": 0.2, "html": 1.3, "odf": 2.5},
}
_LAYOUTS = {"one": [1.0], "two": [1, 1], "three": [1, 1, 1], "left": [1, 2.5], "right": [2.5, 1]}


def random_page(seed: str, typesetter: str, width: float) -> Page:
    """`width` is that of the text, in points."""
    w = Writer(seed, has_math=typesetter == "tex")
    if typesetter != "tex":
        w = Writer(seed, w.choices(list(_LANGUAGES), list(_LANGUAGES.values()))[0])
    size = w.choice([8, 9, 10, 10, 11, 12])
    layout = w.choices(list(_LAYOUTS), [10, 7 if w.has_math else 2, 0.5, 0.5, 0.5])[0]
    room = width / size * (w.choice([1, 1, 0.9, 0.75]) if layout == "one" else 1)
    blocks = _Composer(w, typesetter).page(_LAYOUTS[layout], room, 640 / size / 1.3)
    return Page(
        blocks,
        size,
        w.choice([1.15, 1.2, 1.2, 1.35, 1.6]),
        room,
        w.randrange(1000),
        w.language == "ar",
    )


class _Composer:
    def __init__(self, w: Writer, typesetter: str) -> None:
        self.w, self.typesetter = w, typesetter
        w.align, w.indent = w.choice(["left", "justify"]), w.choice([0, 0, 1.5])
        self.tables = w.choice([0, 0.05, 0.15, 0.3, 0.5, 0.6, 0.7, 0.9])  # the share of blocks
        self.usual_kind = self.kind()

    def kind(self) -> str:
        return self.w.choices(list(_KINDS), [x[self.typesetter] for x in _KINDS.values()])[0]

    def page(self, shares: list[float], room: float, lines: float) -> list[Block]:
        w = self.w
        blocks = passages.running_head(w, room) if w.maybe(0.5) else []
        lines *= w.choice([0.25, 0.5, 0.7, 0.9])
        if len(shares) == 1:
            blocks += self.column(room, lines)
        else:
            blocks += self.column(room, 6) if w.maybe(0.3) else []
            blocks.append(
                passages.columns_beside(
                    w, room, shares, lambda width: self.column(width, lines * 0.8)
                )
            )
        return blocks + (passages.running_head(w, room) if w.maybe(0.4) else [])

    def column(self, room: float, lines: float) -> list[Block]:
        w = self.w
        others: dict[Callable[[Writer, float], list[Block]], float] = {
            passages.paragraph: 14,
            passages.heading: 3,
            passages.items: 3,
            passages.outline: 2,
            passages.definitions: 1.5,
            passages.contents: 1.2,
            passages.listing: 2.2,
            passages.quiz: 0.8,
            passages.names: 0.4,
            passages.boxed_rows: 0.8,
            drawings.boxed_form: 1 * (self.typesetter != "odf" and room > 30),
            drawings.sketch: 1 * (self.typesetter != "odf"),
            passages.cards: 1.3 * (room > 30),
            self.blocks_beside: 1.8 * (room > 30),
            passages.short_lists: 0.7,
            passages.dated_entries: 0.5,
            passages.side_heads: 0.5 * (room > 30),
            passages.numbered_lines: 0.3,
            passages.form: 0.3,
            drawings.chart: 1.2 * (self.typesetter != "odf"),
            drawings.diagram: 0.6 * (self.typesetter != "odf"),
            passages.equations: 3 * w.has_math,
        }
        if room < 18:
            others = {passages.paragraph: 4, passages.heading: 1}
        # A real page has much of one kind.
        others[w.choices(list(others), list(others.values()))[0]] += w.choice([0, 10, 60])
        blocks: list[Block] = []
        while lines > 0:
            if room > 14 and w.maybe(self.tables):
                made = self.table(room, int(lines) + 8)
            else:
                made = w.choices(list(others), list(others.values()))[0](w, room)
            blocks += made
            lines -= sum(1.3 * len(x.rows) if isinstance(x, Grid) else 2.5 for x in made) + 1
        return blocks

    def table(self, room: float, most_rows: int) -> list[Block]:
        w = self.w
        kind = self.usual_kind if w.maybe(0.7) else self.kind()
        table = random_table(w, kind, room, most_rows)
        align = w.choice(["left", "center", w.align])
        number = w.choice(["Table {}.", "Table {}:", "TABLE {}", "Exhibit {}", "Table {}\n"])
        caption = Text(f"{number.format(w.few(1, 20))} {w.label(2, 25)}", align, bold=w.maybe(0.3))
        caption.space, caption.size = w.choice([0.4, 0.8, 1.2]), w.choice([1, 0.9])
        title = Text(w.label(1, 8, w.case()), align, w.choice([1, 1, 1.2]), w.maybe(0.7), space=1)
        units = Text(f"({w.label(2, 9)})", w.choice([align, "right"]), 0.9, italic=w.maybe(0.3))
        lead = Text(w.label(2, 25) + w.choice(":::."), space=0.8)
        above: list[Block] = w.choice(
            [
                [],
                [],
                [],
                [caption],
                [caption],
                [title],
                [title, units],
                [lead],
                [lead],
                [caption, units],
            ]
        )
        if above:
            table.space = w.choice([0.15, 0.4, 0.8])
        elif not any(cell.borders or cell.fill for cell in table.cells):
            table.space = max(table.space, 1.5)
        below: list[Block] = [caption] if not above and w.maybe(0.25) else []
        if w.maybe(0.25):
            marks = w.choice(
                [["Source: "], ["Note: ", "Source: "], ["* ", "** "], ["^{a} ", "^{b} "], [""]]
            )
            below += [
                Text(x + w.label(3, 25) + ".", size=table.size * 0.9, space=0.2) for x in marks
            ]
        elif w.maybe(0.06):
            below += passages.items(w, room)
        if room > 35 and w.maybe(0.02):  # its caption stands in the margin
            table.size *= 1 - 10 / room
            return [Beside([[caption], [table]], [8, room - 10])]
        if w.maybe(0.05):
            table.size *= 1 - 1.3 / room
            return [Beside([[*above, table, *below]], [room], 0, w.choice(["box", "fill"]), {0})]
        if kind in ("pairs", "terms", "sheet", "statement") and w.maybe(0.12):  # a like one follows
            again = deepcopy(table)
            below += [
                Text(w.label(2, 16) + ":", space=(gap := w.choice([0, 0.5, 1]))),
                replace(again, space=gap),
            ]
        return [*above, table, *below]

    def blocks_beside(self, w: Writer, room: float) -> list[Block]:
        """As on an invoice or a form: addresses, terms, lists of keys and values, small tables."""

        def block(width: float) -> list[Block]:
            kind = w.choices(["address", "pairs", "prose", "table"], [4, 4, 1.5, 1.5])[0]
            if kind == "prose":
                return [Text(w.sentences(w.few(1, 3)))]
            if kind == "address" or width < 13:
                align = w.choice(["left", "left", "left", "right"])
                forms = ["{w}", "{n} {w}", "{w} {n}", "{w}, {A} {n}", "{A}: {n}"]
                lines = [
                    w.choice(forms).format(
                        w=w.label(1, 3, "title"), n=w.few(1, 9999), A=w.acronym()
                    )
                    for _ in range(w.randint(2, 5))
                ]
                title = Text(
                    w.label(1, 3),
                    align,
                    w.choice([1, 1, 1, 1.8]),
                    w.maybe(0.7),
                    space=w.choice([0, 0, 0, 3]),
                )
                return [title, Text("\n".join(lines), align, space=w.choice([0, 0, 0.8]))]
            table = random_table(w, "pairs" if kind == "pairs" else self.usual_kind, width, 5)
            if kind == "pairs" and w.maybe(0.7):
                table = replace(table, pad_y=0, leading=1.2)
                for cell in table.cells:
                    cell.borders, cell.fill = set(), ""
            return [replace(table, space=0)]

        beside = passages.columns_beside(
            w, room, [w.uniform(1, 1.5) for _ in range(w.few(2, 3))], block
        )
        return [replace(beside, gap=max(beside.gap, 2), space=1.5)]
