"""Sets one page with ReportLab, and keeps the truth about what is on it."""

import io
import random
from dataclasses import dataclass, field

from reportlab.lib import colors
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph, Table

from benchmarks.quality.wording import Wording, plain

Frame = tuple[float, float, float, float]  # left, top, width, bottom
FONTS = ("Times-Roman", "Times-Bold"), ("Helvetica", "Helvetica-Bold")


@dataclass
class Truth:
    flows: list[list[str]] = field(default_factory=list)  # sentences, in the order of reading
    furniture: list[str] = field(default_factory=list)
    tables: list[list[list[str]]] = field(default_factory=list)  # from the last header row down
    blocks: list[str] = field(default_factory=list)  # a right answer, in Markdown


@dataclass
class Piece:
    flowable: Flowable
    markdown: str
    sentences: list[str] = field(default_factory=list)
    grid: list[list[str]] | None = None


class Composer:
    def __init__(self, seed: str, size: tuple[float, float] = (612, 792)) -> None:
        self.luck = random.Random(seed)
        self.words = Wording(self.luck)
        self.width, self.height = size
        self.truth = Truth()
        self.font, self.bold = self.luck.choice(FONTS)
        self.size = self.luck.choice((9, 10, 11))
        self.justified = self.luck.random() < 0.6
        self.indented = self.luck.random() < 0.5
        self._file = io.BytesIO()
        self.canvas = Canvas(self._file, size, invariant=True)
        self._frames: list[list[tuple[Flowable, float, float]]] = []

    def style(self, scale: float = 1, **options: object) -> ParagraphStyle:
        size = self.size * scale
        usual = {"fontName": self.font, "fontSize": size, "leading": 1.22 * size}
        return ParagraphStyle("", **{**usual, "spaceAfter": 0.7 * size, **options})

    def paragraph(self, fewest: int = 2, most: int = 5, scale: float = 1) -> Piece:
        sentences = self.words.sentences(fewest, most)
        spacing = {"firstLineIndent": 1.3 * self.size, "spaceAfter": 0} if self.indented else {}
        style = self.style(scale, alignment=4 * self.justified, **spacing)
        text = " ".join(sentences)
        return Piece(Paragraph(text, style), plain(text), [plain(s) for s in sentences])

    def heading(self, scale: float = 1.2, prefix: str = "", *, centred: bool = False) -> Piece:
        text = self.words.title()
        style = self.style(scale, fontName=self.bold, spaceBefore=self.size, alignment=centred)
        return Piece(Paragraph(prefix + text, style), f"## {prefix}{text}", [text])

    def note(self, prefix: str = "") -> Piece:
        text = plain(self.words.sentence())
        return Piece(
            Paragraph(prefix + text, self.style(0.85, spaceBefore=self.size)), prefix + text, [text]
        )

    def item(self, marker: str = "•", depth: int = 0) -> Piece:
        text = plain(self.words.sentence())
        indent = self.size * 1.8
        style = self.style(
            leftIndent=indent * (depth + 1),
            bulletIndent=indent * depth,
            bulletFontName=self.font,
            bulletFontSize=self.size,
            spaceAfter=0.3 * self.size,
        )
        return Piece(Paragraph(text, style, bulletText=marker), f"- {text}", [text])

    def table(self, width: float, rows: int, columns: int, *, money: bool = False) -> Piece:
        luck = self.luck
        look = luck.choice(("grid", "booktabs", "bare", "striped", "lined"))
        wordy = not money and width > 400 and luck.random() < 0.35
        years = [str(2024 - at) for at in range(columns)]
        names = luck.sample(["Mean", "Range", "Total", "Share", "Score", "Depth", "Cost"], columns)
        grid = [["Item", *(years if money else names)]]
        for row in range(rows):
            figures = [self._figure(money, first=not row) for _ in range(columns)]
            if wordy:
                figures[-1] = plain(self.words.sentence())
            grid.append([self.words.label(), *figures])
        widths = [0.38 * width, *[0.62 * width / columns] * columns]
        if wordy:
            widths = [0.25 * width, *[0.35 * width / (columns - 1)] * (columns - 1), 0.4 * width]
        size = min(0.9 * self.size, min(widths) / 5.2)
        wrapped = self.style(size / self.size)
        cells = [grid[0]] + [
            [Paragraph(x, wrapped) if len(x) > 12 else x for x in row] for row in grid[1:]
        ]
        top = int(columns > 2 and not wordy and luck.random() < 0.4)
        rules = [
            ("FONT", (0, 0), (-1, -1), self.font, size),
            ("FONT", (0, 0), (-1, top), self.bold, size),
            (
                "ALIGN",
                (1, 0),
                (-1 - wordy, -1),
                "RIGHT" if money else luck.choice(("CENTER", "LEFT")),
            ),
            ("VALIGN", (0, 0), (-1, -1), luck.choice(("TOP", "MIDDLE"))),
            *_look(look, top),
        ]
        if top:
            cells.insert(0, ["", self.words.label(), *[""] * (columns - 1)])
            rules += [("SPAN", (1, 0), (-1, 0)), ("ALIGN", (1, 0), (-1, 0), "CENTER")]
        html = "".join(f"<tr>{''.join(f'<td>{x}</td>' for x in row)}</tr>" for row in grid)
        if top:
            html = f'<tr><th></th><th colspan="{columns - 1}">{cells[0][1]}</th></tr>{html}'
        table = Table(cells, widths, style=rules, spaceBefore=4, spaceAfter=1.5 * self.size)
        return Piece(table, f"<table>{html}</table>", grid=grid)

    def _figure(self, money: bool, *, first: bool) -> str:
        if not money:
            return f"{self.luck.uniform(1, 999):.2f}"
        amount = f"{self.luck.randint(1000, 99999):,}"
        return f"${amount}" if first else f"({amount})" if self.luck.random() < 0.2 else amount

    def columns(
        self, count: int, top: float, bottom: float = 72, margin: float = 60
    ) -> list[Frame]:
        gutter = self.luck.uniform(1.2, 2.4) * self.size
        width = (self.width - 2 * margin - gutter * (count - 1)) / count
        return [(margin + at * (width + gutter), top, width, bottom) for at in range(count)]

    def pour(self, pieces: list[Piece], frames: list[Frame]) -> float:
        """Fills the frames in turn with the pieces that fit. Returns how far down the last got."""
        placed: list[list[tuple[Flowable, float, float]]] = [[] for _ in frames]
        flow: list[str] = []
        at, y = 0, frames[0][1]
        for piece in pieces:
            parts, pending, index, level = [], [piece.flowable], at, y
            while pending and index < len(frames):
                left, top, width, bottom = frames[index]
                flowable = pending.pop()
                level -= flowable.getSpaceBefore() * (level < top)
                height = flowable.wrapOn(self.canvas, width, level - bottom)[1]
                if height <= level - bottom:
                    parts.append((index, flowable, left, level - height))
                    level -= height + flowable.getSpaceAfter()
                    continue
                halves = [] if piece.grid else flowable.split(width, level - bottom)
                if len(halves) == 2:
                    parts.append((index, halves[0], left, level - halves[0].wrap(width, 999)[1]))
                pending.append(halves[1] if len(halves) == 2 else flowable)
                index += 1
                level = frames[index][1] if index < len(frames) else level
            if pending:
                break
            at, y = index, level
            for index, *place in parts:
                placed[index].append(tuple(place))
            flow += piece.sentences
            self.truth.blocks.append(piece.markdown)
            self.truth.tables += [piece.grid] if piece.grid else []
        self.truth.flows.append(flow)
        self._frames += placed
        return y

    def furnish(self, margin: float = 60) -> None:
        """Adds a running head, a page number and, now and then, an imprint or a stamp."""
        luck, canvas = self.luck, self.canvas
        series = luck.choice(("Annals", "Bulletin", "Review"))
        head = f"{series} of {self.words.label().title()} Studies"
        number = str(luck.randint(1001, 1900))
        top, foot = self.height - luck.uniform(28, 46), luck.uniform(24, 42)
        canvas.setFont(self.font, min(self.size, 11) * luck.choice((0.8, 0.9, 1)))
        canvas.drawString(margin, top, head)
        if luck.random() < 0.4:
            canvas.line(margin, top - 4, self.width - margin, top - 4)
        canvas.drawRightString(self.width - margin, luck.choice((top, foot)), number)
        self.truth.furniture += [head, number]
        if luck.random() < 0.5:
            imprint = luck.choice(("© 2024 Millrace Press", "Internal draft for discussion"))
            canvas.drawString(margin, foot, imprint)
            self.truth.furniture.append(imprint[2:])
        if luck.random() < 0.25:
            stamp = "Downloaded from the library on 3 March"
            canvas.saveState()
            canvas.rotate(90)
            canvas.drawString(self.height / 3, -26, stamp)
            canvas.restoreState()
            self.truth.furniture.append(stamp)

    def finish(self, *, shuffled: bool = False) -> bytes:
        """Layout programs draw frames in the order in which they were made, not read."""
        if shuffled:
            self.luck.shuffle(self._frames)
        for frame in self._frames:
            for flowable, x, y in frame:
                flowable.drawOn(self.canvas, x, y)
        self.canvas.save()
        return self._file.getvalue()


def _look(look: str, top: int) -> list[tuple[object, ...]]:
    black, everything = colors.black, ((0, 0), (-1, -1))
    return {
        "grid": [("GRID", *everything, 0.5, black)],
        "lined": [("LINEBELOW", (0, top), (-1, -1), 0.4, black)],
        "striped": [("ROWBACKGROUNDS", (0, top), (-1, -1), [colors.lightgrey, None])],
        "bare": [],
        "booktabs": [
            ("LINEABOVE", (0, 0), (-1, 0), 1, black),
            ("LINEBELOW", (0, top), (-1, top), 0.5, black),
            ("LINEBELOW", (0, -1), (-1, -1), 1, black),
        ],
    }[look]
