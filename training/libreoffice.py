"""Typesets pages as an OpenDocument text, with LibreOffice."""

import html
import re
import subprocess
from pathlib import Path

from training.chromium import FONTS
from training.markup import INLINE, Beside, Block, Cell, Drawing, Grid, Page, Text

WIDTH = 500  # points
_SPACES = {"office": "office", "style": "style", "text": "text", "table": "table"}
_SPACES |= {"fo": "xsl-fo-compatible"}
_PAGE = """<style:page-layout style:name="paper"><style:page-layout-properties
fo:page-width="612pt" fo:page-height="792pt" fo:margin="50pt"/></style:page-layout>"""
_INLINE_STYLES = {
    "^": 'style:text-position="super 60%"',
    "_": 'style:text-position="sub 60%"',
    "*": 'fo:font-weight="bold"',
    "`": 'fo:font-family="Liberation Mono"',
}


def typeset(pages: list[Page], pdf: Path) -> None:
    styles: dict[tuple[str, str], str] = {}
    body = "".join(_Writer(page, styles).page() for page in pages)
    defined = "".join(
        f'<style:style style:name="{name}" style:family="{family}">{content}</style:style>'
        for (family, content), name in styles.items()
    )
    spaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for prefix, name in _SPACES.items()
    )
    source = pdf.with_suffix(".fodt")
    source.write_text(
        f'<?xml version="1.0" encoding="UTF-8"?><office:document {spaces} office:version="1.3" '
        'office:mimetype="application/vnd.oasis.opendocument.text">'
        f"<office:automatic-styles>{_PAGE}{defined}</office:automatic-styles><office:master-styles>"
        '<style:master-page style:name="Standard" style:page-layout-name="paper"/>'
        f"</office:master-styles><office:body><office:text>{body}</office:text></office:body>"
        "</office:document>"
    )
    profile = f"-env:UserInstallation={(pdf.parent / f'{pdf.stem}.profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", "--outdir", str(pdf.parent)]
    subprocess.run([*command, str(source)], check=True, capture_output=True)


class _Writer:
    def __init__(self, page: Page, styles: dict[tuple[str, str], str]) -> None:
        self._page, self._styles = page, styles

    def page(self) -> str:
        name = self._style("paragraph", '<style:paragraph-properties fo:break-before="page"/>')
        return f'<text:p text:style-name="{name}"/>{self._blocks(self._page.blocks)}'

    def _style(self, family: str, content: str) -> str:
        return self._styles.setdefault((family, content), f"s{len(self._styles)}")

    def _blocks(self, blocks: list[Block]) -> str:
        written = []
        for block in blocks:
            if isinstance(block, Text):
                written.append(self._text(block, self._page.size, self._page.leading))
            elif isinstance(block, Grid):
                written.append(self._grid(block))
            elif isinstance(block, Drawing):  # only a running head's rule, or the room under it
                rule = Cell(0, 0, [], borders={"top"} if block.shapes else set())
                written.append(
                    self._grid(Grid([rule], [self._page.width], set(), size=0.5, space=0))
                )
            else:
                written.append(self._beside(block))
        return "".join(written)

    def _text(self, text: Text, em: float, leading: float, tab: str = "", sign: str = "") -> str:
        align = "start" if sign else {"left": "start", "right": "end"}.get(text.align, text.align)
        font = "Liberation Mono" if text.mono else FONTS[self._page.font % len(FONTS)]
        size = f"{text.size * em:.1f}pt"
        name = self._style(
            "paragraph",
            f'<style:paragraph-properties fo:text-align="{align}" '
            f'fo:margin-top="{text.space * em:.1f}pt" fo:margin-left="{text.indent * em:.1f}pt" '
            f'fo:text-indent="{text.first_indent * em:.1f}pt" '
            f'fo:line-height="{max(leading / 1.15, 1):.0%}">{tab}</style:paragraph-properties>'
            f'<style:text-properties fo:color="#{text.color or "000000"}" fo:font-family="{font}" '
            f'fo:font-size="{size}" style:font-size-asian="{size}" style:font-size-complex="{size}"'
            + ' fo:font-weight="bold"' * text.bold
            + ' fo:font-style="italic"' * text.italic
            + ' style:text-underline-style="solid"' * text.underline
            + "/>",
        )
        inner = html.escape(text.text).replace("\n", "<text:line-break/>")
        inner = INLINE.sub(self._span, inner)
        inner = f"{sign}<text:tab/>{inner}" if sign else inner + "<text:tab/>" * bool(tab)
        return f'<text:p text:style-name="{name}">{inner}</text:p>'

    def _span(self, part: re.Match[str]) -> str:
        name = self._style("text", f"<style:text-properties {_INLINE_STYLES[part[1]]}/>")
        return f'<text:span text:style-name="{name}">{part[2]}</text:span>'

    def _grid(self, grid: Grid) -> str:
        em, rows = self._page.size * grid.size, []
        for row in grid.rows:
            cells = {cell.column: self._cell(cell, grid, em) for cell in row}
            covered = "<table:covered-table-cell/>"
            rows.append([cells.get(at, covered) for at in range(len(grid.widths))])
        widths = [width * em for width in grid.widths]
        return self._table(rows, widths, grid.space * em, "center" if grid.is_centred else "left")

    def _cell(self, cell: Cell, grid: Grid, em: float) -> str:
        style = (
            f'fo:padding-left="{grid.pad_x * em:.1f}pt" fo:padding-right="{grid.pad_x * em:.1f}pt"'
        )
        style += (
            f' fo:padding-top="{grid.pad_y * em:.1f}pt" fo:padding-bottom="{grid.pad_y * em:.1f}pt"'
        )
        style += f' style:vertical-align="{cell.valign}"'
        style += "".join(
            f' fo:border-{x}="0.5pt solid #{grid.rule_color}"' for x in sorted(cell.borders)
        )
        style += f' fo:background-color="#{cell.fill}"' * bool(cell.fill)
        tab = ""
        if cell.sign or cell.leader:
            indent = cell.texts[0].indent if cell.texts else 0
            end = (grid.widths[cell.column] - 2 * grid.pad_x - indent) * em - 1
            dots = 'style:leader-style="dotted" style:leader-text="."' * bool(cell.leader)
            stop = f'<style:tab-stop style:position="{end:.1f}pt" style:type="right" {dots}/>'
            tab = f"<style:tab-stops>{stop}</style:tab-stops>"
        texts = [self._text(text, em, grid.leading, tab, cell.sign) for text in cell.texts]
        spans = (
            f'table:number-rows-spanned="{cell.rows}" table:number-columns-spanned="{cell.columns}"'
        )
        return self._holder("".join(texts) or self._text(Text(""), em, 1), style, spans)

    def _holder(self, content: str, style: str, spans: str = "") -> str:
        name = self._style("table-cell", f"<style:table-cell-properties {style}/>")
        return f'<table:table-cell table:style-name="{name}" {spans}>{content}</table:table-cell>'

    def _beside(self, beside: Beside) -> str:
        frames = {
            "box": 'fo:border="0.5pt solid #000000" fo:padding="5pt"',
            "fill": 'fo:background-color="#eeeeee" fo:padding="5pt"',
            "rule": 'fo:border-left="0.5pt solid #000000" fo:padding-left="9pt"',
        }
        em, cells, widths = self._page.size, [], []
        for at, blocks in enumerate(beside.columns):
            style = frames.get(beside.frames, "") * (at in beside.framed)
            cells += [self._holder(self._blocks(blocks), style), self._holder("<text:p/>", "")]
            widths += [beside.widths[at] * em, beside.gap * em]
        return self._table([cells[:-1]], widths[:-1], beside.space * em, "left")

    def _table(self, rows: list[list[str]], widths: list[float], space: float, align: str) -> str:
        name = self._style(
            "table",
            f'<style:table-properties style:width="{sum(widths):.1f}pt" table:align="{align}" '
            f'fo:margin-top="{space:.1f}pt" table:border-model="collapsing"/>',
        )
        sized = (f'<style:table-column-properties style:column-width="{x:.1f}pt"/>' for x in widths)
        names = (self._style("table-column", content) for content in sized)
        columns = "".join(f'<table:table-column table:style-name="{x}"/>' for x in names)
        body = "".join(f"<table:table-row>{''.join(row)}</table:table-row>" for row in rows)
        return f'<table:table table:style-name="{name}">{columns}{body}</table:table>'
