from contextlib import closing

import pytest
from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    NameObject,
    NumberObject,
)

from pagemill.pdf.pdf_file import PdfFile, render


def dictionary(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def in_a_missing_font(path, flags, width):
    font = dictionary(
        Type=NameObject("/Font"),
        Subtype=NameObject("/TrueType"),
        BaseFont=NameObject("/NowhereInstalled"),
        FirstChar=NumberObject(32),
        Widths=ArrayObject([NumberObject(width)] * 95),
        FontDescriptor=dictionary(Flags=NumberObject(flags)),
    )
    writer, content = PdfWriter(), DecodedStreamObject()
    content.set_data(b"BT /F 12 Tf 20 50 Td (Harbour works) Tj ET")
    page = writer.add_blank_page(300, 100)
    page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
    page.replace_contents(content)
    writer.write(path)
    return closing(PdfFile(path, ()))


@pytest.mark.parametrize("flags", [32, 34], ids=["sans-serif", "serif"])
def test_glyph_boxes_do_not_depend_on_what_was_drawn_before(tmp_path, flags):
    def boxes_after_drawing(width):
        with in_a_missing_font(tmp_path / "before.pdf", flags, width) as before:
            with before.page(1) as page:
                render(page, 1)
            with in_a_missing_font(tmp_path / "a.pdf", flags, 600) as file, file.page(1) as page:
                text = page.get_textpage()
                return [text.get_charbox(at) for at in range(text.count_chars())]

    # While a file with such a font is open, PDFium keeps its cache of glyphs.
    with in_a_missing_font(tmp_path / "open.pdf", flags, 500) as held, held.page(1) as page:
        render(page, 1)
        narrow, wide = boxes_after_drawing(300), boxes_after_drawing(900)
    assert len(narrow) == len("Harbour works")
    assert narrow == wide
