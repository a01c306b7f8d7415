"""Typesets pages as LaTeX, with pdfTeX."""

import re
import subprocess
from itertools import groupby
from pathlib import Path

from training.markup import Beside, Block, Cell, Drawing, Grid, Page, Text

WIDTH = 510  # points
_FONTS = ["lmr", "lmr", "ptm", "ptm", "ppl", "bch", "phv", "pbk", "pnc", "lmss"]
_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[table]{xcolor}
\usepackage{lmodern,amsmath,amssymb,array,booktabs,multirow,adjustbox}
\pdfpagewidth=612bp \pdfpageheight=900bp \hoffset=-22bp \voffset=-40bp \parindent=0pt \sloppy
\begin{document}
"""
_SIGNS = {"±": r"\pm", "×": r"\times", "✓": r"\checkmark", "↑": r"\uparrow", "−": "-"}
_SIGNS |= {"□": r"\square", "○": r"\circ"}
_ESCAPES = str.maketrans(
    {sign: f"\\ensuremath{{{name}}}" for sign, name in _SIGNS.items()}
    | {char: f"\\{char}" for char in "%#&_{}$"}
    | {"\\": r"\textbackslash{}", "\xa0": "~", "[": "{[}", "*": "{*}", "^": r"\^{}"}
)
_INLINE = re.compile(r"(\$\$.*?\$\$|\$[^$]+\$|[_^*`]\{.*?\})")
_COMMANDS = {"^": "textsuperscript", "_": "textsubscript", "*": "textbf", "`": "texttt"}
_ALIGNS = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft", "justify": ""}
_POSITIONS = {"top": "t", "middle": "c", "bottom": "b"}


def typeset(pages: list[Page], pdf: Path) -> None:
    source = pdf.with_suffix(".tex")
    source.write_text(_PREAMBLE + "".join(map(_page, pages)) + "\\end{document}\n")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", source.name]
    subprocess.run(command, cwd=pdf.parent, check=True, capture_output=True)


def _size(points: float, leading: float) -> str:
    return rf"\fontsize{{{points:.1f}}}{{{points * leading:.1f}}}\selectfont "


def _page(page: Page) -> str:
    font = rf"\fontfamily{{{_FONTS[page.font % len(_FONTS)]}}}{_size(page.size, page.leading)}"
    body = _minipage(page.blocks, page.width, page)
    return f"\\shipout\\vbox{{{font}{body}}}\n"


def _minipage(blocks: list[Block], width: float, page: Page) -> str:
    body = "\n".join(_block(block, page) for block in blocks)
    opening = rf"\begin{{minipage}}[t]{{{width * page.size:.1f}pt}}\vspace{{0pt}}"
    return f"{opening}{body}\\end{{minipage}}"


def _block(block: Block, page: Page) -> str:
    space = rf"\par\vspace{{{block.space * page.size:.1f}pt}}"
    if isinstance(block, Text):
        return space + _paragraph(block, page.size, page.leading)
    if isinstance(block, Grid):
        return space + _grid(block, page)
    if isinstance(block, Drawing):
        return space + _drawing(block, page.size)
    return space + _beside(block, page)


def _inline(text: Text, newline: str) -> str:
    parts = _INLINE.split(text.text)
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = part.translate(_ESCAPES)
        elif part[0] != "$":
            parts[at] = f"\\{_COMMANDS[part[0]]}{{{part[2:-1].translate(_ESCAPES)}}}"
        elif part[1] == "$":
            parts[at] = part[2:-2]
    lines = "".join(parts).split("\n")
    return newline.join(
        rf"\underline{{{x}}}" if text.underline and len(x) < 25 else x for x in lines
    )


def _style(text: Text, em: float, leading: float) -> str:
    style = r"\bfseries" * text.bold + r"\itshape" * text.italic + r"\ttfamily" * text.mono
    return rf"{style}{_size(text.size * em, leading)}\color[HTML]{{{text.color.upper()}}}"


def _paragraph(text: Text, em: float, leading: float, before: str = "", after: str = "") -> str:
    shape = rf"{_ALIGNS[text.align]}\advance\leftskip {text.indent * em:.1f}pt"
    start = rf"\leavevmode\hspace*{{{text.first_indent * em:.1f}pt}}"
    inner = _inline(text, r"\\{}" if text.align != "justify" else r"\newline{}")
    size = _size(text.size * em, leading)
    return rf"{{{size}{shape}{start}{{{_style(text, em, leading)}{before}{inner}{after}}}\par}}"


def _grid(grid: Grid, page: Page) -> str:
    em, width, rows = page.size * grid.size, len(grid.widths), grid.rows
    owners = {
        (row, column): cell
        for cell in grid.cells
        for row in range(cell.row, cell.row + cell.rows)
        for column in range(cell.column, cell.column + cell.columns)
    }
    lines = []
    for row in range(len(rows) + 1):
        lines.append(_rules(grid, owners, row))
        if row < len(rows):
            cells = (owners[row, at] for at in range(width) if owners[row, at].column == at)
            lines.append(
                " & ".join(_cell(cell, row, grid, em) for cell in cells) + r" \tabularnewline"
            )
    stretch = 1 + 2 * grid.pad_y / grid.leading
    setup = rf"{_size(em, grid.leading)}\tabcolsep={grid.pad_x * em:.1f}pt"
    setup += rf"\def\arraystretch{{{stretch:.2f}}}"
    body = "\n".join(lines)
    table = f"\\begin{{tabular}}{{{'l' * width}}}\n{body}\\end{{tabular}}"
    align = r"\centering" * grid.is_centred
    return (
        rf"{{{setup}{align}\adjustbox{{max width=\linewidth}}{{{table}}}\par}}"
        + r"\vspace{3pt}" * grid.is_table
    )


def _rules(grid: Grid, owners: dict[tuple[int, int], Cell], row: int) -> str:
    """Those above the row."""
    ruled: list[Cell | None] = []
    for column in range(len(grid.widths)):
        above, below = owners.get((row - 1, column)), owners.get((row, column))
        pairs = ((above, "bottom"), (below, "top")) if above is not below else ()
        ruled.append(next((cell for cell, side in pairs if cell and side in cell.borders), None))
    if grid.rule_color != "000000":
        return ""
    is_partial = 0 < row < grid.header_rows and grid.is_booktabs
    if all(ruled) and not is_partial:
        is_outer = row == 0 or (row, 0) not in owners
        booktabs = (r"\bottomrule" if row else r"\toprule") if is_outer else r"\midrule"
        return booktabs if grid.is_booktabs else r"\hline" * (1 + (is_outer and grid.gap > 0.5))
    rules = ""
    for _, run in groupby(enumerate(ruled, 1), key=lambda pair: id(pair[1])):
        places = list(run)
        if places[0][1]:
            command = (
                r"\cmidrule" + "(lr)" * (grid.gap > 0 or is_partial)
                if grid.is_booktabs
                else r"\cline"
            )
            rules += f"{command}{{{places[0][0]}-{places[-1][0]}}}"
    return rules


def _cell(cell: Cell, row: int, grid: Grid, em: float) -> str:
    width = (sum(grid.widths[cell.column :][: cell.columns]) - 2 * grid.pad_x) * em
    is_boxed = grid.is_fixed and (
        cell.columns == 1 or sum(len(x.text) for x in cell.texts) > 2 * width / em
    )
    is_boxed &= not cell.turned and (
        bool(cell.leader or cell.sign)
        or cell.column in grid.wraps
        or not grid.is_booktabs
        or bool(grid.gap)
    )
    position = _POSITIONS[cell.valign]
    align = cell.texts[0].align[0].replace("j", "l") if cell.texts else "l"
    before = rf"{cell.sign.translate(_ESCAPES)}\hfill " if cell.sign else ""
    after = rf"\leaders\hbox to {0.3 * len(cell.leader)}em{{.\hss}}\hfill\null" * bool(cell.leader)
    if is_boxed:
        content = "".join(_paragraph(x, em, grid.leading, before, after) for x in cell.texts)
        content = re.sub(
            r"\\par}$", r"\\strut\\par}", content.replace(r"\leavevmode", r"\leavevmode\strut")
        )
        content = rf"\parbox[{position}]{{{width:.1f}pt}}{{{content}}}"
    else:
        lines = [
            rf"{{{_style(text, em, grid.leading)}"
            rf"\hspace{{{text.indent + text.first_indent:.1f}em}}{before}{line}}}"
            for text in cell.texts
            for line in _inline(text, "\n").split("\n")
        ]
        content = r"\\".join(lines)
        if len(lines) > 1:
            inner = rf"\begin{{tabular}}[{position}]{{@{{}}{align}@{{}}}}{content}\end{{tabular}}"
            content = rf"{{\def\arraystretch{{1}}{inner}}}"
    if cell.turned:
        content = rf"\rotatebox[origin=c]{{90}}{{{content}}}"
    if cell.rows > 1 and cell.texts:
        content = (
            rf"\multirow[{'t' if cell.valign == 'top' else 'c'}]{{{cell.rows}}}{{*}}{{{content}}}"
        )
    is_ruled = grid.rule_color == "000000"
    left = "|" * (is_ruled and "left" in cell.borders)
    right = "|" * (
        is_ruled and "right" in cell.borders and cell.column + cell.columns == len(grid.widths)
    )
    fill = rf"\cellcolor[HTML]{{{cell.fill.upper()}}}" * bool(cell.fill)
    content = fill + content * (row == cell.row)
    return rf"\multicolumn{{{cell.columns}}}{{{left}{align}{right}}}{{{content}}}"


def _beside(beside: Beside, page: Page) -> str:
    frames = {"box": r"\fbox", "fill": r"\colorbox[gray]{0.9}", "rule": r"\vrule\hspace{1em}"}
    columns = []
    for at, blocks in enumerate(beside.columns):
        frame = frames.get(beside.frames, "") * (at in beside.framed)
        columns.append(f"{frame}{{{_minipage(blocks, beside.widths[at] - bool(frame), page)}}}")
    return r"\mbox{" + rf"\hspace{{{beside.gap}em}}".join(columns) + r"}\par"


def _drawing(drawing: Drawing, em: float) -> str:
    parts = []
    for x, y, width, height, is_filled in drawing.shapes:
        bar = rf"\textcolor{{gray}}{{\rule{{{width * em:.2f}pt}}{{{height * em:.2f}pt}}}}"
        shape = bar if is_filled else rf"\framebox({width:.2f},{height:.2f}){{}}"
        parts.append(rf"\put({x:.2f},{drawing.height - y - height:.2f}){{{shape}}}")
    for x, y, text in drawing.labels:
        label = rf"\makebox[0pt][{text.align[0]}]{{{_style(text, em, 1)}{_inline(text, ' ')}}}"
        parts.append(rf"\put({x:.2f},{drawing.height - y:.2f}){{{label}}}")
    opening = rf"\unitlength={em}pt\begin{{picture}}(1,{drawing.height:.2f})"
    return opening + "\n".join(parts) + r"\end{picture}\par"
