"""Typesets pages as HTML, with Chromium."""

import html
import os
import subprocess
from pathlib import Path

from training.markup import INLINE, Beside, Block, Cell, Drawing, Grid, Page, Text

WIDTH = 520  # points
FONTS = ["Liberation Serif", "Liberation Sans"] * 3 + ["Carlito", "Carlito", "Caladea", "Lato"]
FONTS += ["DejaVu Sans", "Open Sans", "Roboto", "Noto Serif", "Roboto Condensed", "Liberation Mono"]
_STYLE = """@page { size: 612pt 792pt; margin: 0 } body { margin: 0 }
section { height: 750pt; margin: 0 46pt; padding-top: 30pt; overflow: hidden; break-after: page }
code { font: 90% 'Liberation Mono' } sup, sub { line-height: 0; font-size: 70% }
.leader { display: flex; align-items: last baseline }
.leader i { flex: 1; width: 0; overflow: hidden; white-space: pre; font-style: normal }"""
_TAGS = {"^": "sup", "_": "sub", "*": "b", "`": "code"}
_FRAMES = {
    "box": "border: 0.5pt solid; padding: 0.5em",
    "fill": "background: #eee; padding: 0.5em",
    "rule": "border-left: 0.5pt solid; padding-left: 1em",
    "": "",
}


def typeset(pages: list[Page], pdf: Path) -> None:
    source = pdf.with_suffix(".html")
    body = "".join(map(_page, pages))
    source.write_text(f"<!doctype html><meta charset=utf-8><style>{_STYLE}</style>{body}")
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--no-pdf-header-footer"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += ["--disable-pdf-tagging", f"--user-data-dir={pdf.with_suffix('.profile')}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *flags, f"--print-to-pdf={pdf}", source.as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def _page(page: Page) -> str:
    font = f"{page.size}pt/{page.leading} '{FONTS[page.font % len(FONTS)]}'"
    style = f"font: {font}; width: {page.width}em; direction: {'rtl' if page.is_rtl else 'ltr'}"
    return f'<section style="{style}">{"".join(map(_block, page.blocks))}</section>'


def _block(block: Block) -> str:
    if isinstance(block, Text):
        return _text(block)
    if isinstance(block, Grid):
        return _grid(block)
    if isinstance(block, Drawing):
        return _drawing(block)
    return _beside(block)


def _text(text: Text, inner_style: str = "") -> str:
    style = f"color: #{text.color}; font-size: {text.size}em; margin-top: {text.space}em"
    align = {"left": "start", "right": "end"}.get(text.align, text.align)
    style += f"; text-align: {align}; padding-inline-start: {text.indent}em"
    style += f"; text-indent: {text.first_indent}em"
    style += "; font-weight: bold" * text.bold + "; font-style: italic" * text.italic
    style += "; font-family: 'Liberation Mono'" * text.mono
    style += "; text-decoration: underline" * text.underline
    inner = html.escape(text.text).replace("\n", "<br>")
    inner = INLINE.sub(lambda part: f"<{_TAGS[part[1]]}>{part[2]}</{_TAGS[part[1]]}>", inner)
    return f'<div style="{style}"><span style="{inner_style}">{inner}</span></div>'


def _grid(grid: Grid) -> str:
    style = f"font-size: {grid.size}em; line-height: {grid.leading}"
    style += f"; margin: {grid.space}em {'auto' if grid.is_centred else 0} {0.3 * grid.is_table}em"
    across, down = grid.gap, grid.gap * (grid.gap < 0.2)
    style += f"; border-spacing: {across}em {down}em" if grid.gap else "; border-collapse: collapse"
    columns = ""
    if grid.is_fixed:
        style += f"; width: {sum(grid.widths)}em"
        columns = "".join(f'<col style="width: {width}em">' for width in grid.widths)
    rows = ("".join(_cell(cell, grid) for cell in row) for row in grid.rows)
    body = "".join(f'<tr style="height: 1em">{row}</tr>' for row in rows)
    return f'<table style="{style}">{columns}{body}</table>'


def _cell(cell: Cell, grid: Grid) -> str:
    style = f"padding: {grid.pad_y}em {grid.pad_x}em; vertical-align: {cell.valign}"
    style += "".join(f"; border-{side}: 0.5pt solid #{grid.rule_color}" for side in cell.borders)
    fill = f"background: #{cell.fill}" if cell.fill else ""
    may_wrap = cell.column in grid.wraps or cell.row < grid.header_rows or cell.columns > 1
    style += "" if may_wrap else "; white-space: nowrap"
    inner = "".join(_text(text, fill * grid.shades_lines) for text in cell.texts)
    color = f"color: #{cell.texts[0].color}" if cell.texts else ""
    if cell.sign:
        inner = f'<span style="float: left; {color}">{cell.sign}</span>{inner}'
    elif cell.leader:
        dots = cell.leader * int(grid.widths[cell.column] * 4 / len(cell.leader))
        inner = f'<div class="leader"><div>{inner}</div><i style="{color}">{dots}</i></div>'
    elif cell.turned:
        inner = f'<div style="writing-mode: sideways-lr; margin: auto">{inner}</div>'
    spans = f'rowspan="{cell.rows}" colspan="{cell.columns}"'
    return f'<td {spans} style="{style}; {fill}">{inner}</td>'


def _beside(beside: Beside) -> str:
    columns = (
        f'<div style="width: {width}em; box-sizing: border-box; '
        f'{_FRAMES[beside.frames] * (at in beside.framed)}">{"".join(map(_block, blocks))}</div>'
        for at, (blocks, width) in enumerate(zip(beside.columns, beside.widths, strict=True))
    )
    style = f"display: flex; gap: {beside.gap}em; margin-top: {beside.space}em"
    return f'<div style="{style}">{"".join(columns)}</div>'


def _drawing(drawing: Drawing) -> str:
    parts = []
    for x, y, width, height, is_filled in drawing.shapes:
        paint = "background: #789" if is_filled else "border: 0.5pt solid"
        size = f"width: max({width}em, 1px); height: max({height}em, 1px)"
        parts.append(
            f'<div style="position: absolute; left: {x}em; top: {y}em; {size}; {paint}"></div>'
        )
    for x, y, text in drawing.labels:
        left = x - {"left": 0, "center": 5, "right": 10}[text.align]
        place = f"position: absolute; left: {left}em; top: {y - 0.9}em"
        parts.append(f'<div style="{place}; width: 10em; white-space: nowrap">{_text(text)}</div>')
    style = f"position: relative; height: {drawing.height}em; margin-top: {drawing.space}em"
    return f'<div dir="ltr" style="{style}">{"".join(parts)}</div>'
