"""A document's table as a DataFrame."""

import pandas as pd

from pagemill.document.grid import TableGrid
from pagemill.document.parts import Part


def table_frame(part: Part) -> pd.DataFrame:
    """Cells stay text, and one that spans several is repeated. Each header row is a level."""
    grid = TableGrid.parse(part.text)
    width = grid.width
    rows = [[""] * width for _ in range(grid.height)]
    for texts, cells in zip(rows, grid.rows, strict=True):
        for cell in cells:
            texts[cell.column : cell.column + cell.columns] = [cell.text] * cell.columns
    header, body = rows[: grid.header_rows], rows[grid.header_rows :]
    frame = pd.DataFrame(body, columns=range(width))
    if header:
        frame.columns = pd.MultiIndex.from_arrays(header) if header[1:] else pd.Index(header[0])
    frame.attrs = {"pages": [*part.pages], "section": [*part.section], "caption": part.caption}
    return frame
