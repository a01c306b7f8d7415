"""What the audit finds reaches the outputs of a run."""

import pandas as pd
import pytest

from tests.cpu.drawing import HARBOUR, Page
from tests.support.runs import convert


def save(page, path):
    page.canvas.save()
    path.write_bytes(page.file.getvalue())
    return path


async def test_a_doubt_has_its_box_and_a_page_of_hidden_text_is_blank(tmp_path, workspace):
    doubled = Page().text(72, 396, "1,250.00").paragraph(72, 200, HARBOUR).text(73, 396, "975.00")
    pages = {
        "doubled": doubled,
        "hidden": Page().paragraph(72, 200, HARBOUR, mode=3),
        "plain": Page().paragraph(72, 200, HARBOUR),
    }
    paths = [save(page, tmp_path / f"{name}.pdf") for name, page in pages.items()]
    await convert(workspace, *paths, ocr_languages="en")
    rows = pd.read_parquet(workspace / "pages.parquet").sort_values("source")
    assert list(rows.status) == ["suspect", "blank", "ok"]
    assert rows.reason.iloc[0].startswith("numbers are printed over each other")
    (box,), *others = rows.doubt_boxes
    assert list(box) == pytest.approx([0.118, 0.49, 0.175, 0.502], abs=0.005)
    assert others == [None, None]
