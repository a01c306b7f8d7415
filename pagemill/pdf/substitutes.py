"""Keeps a page's glyph boxes from depending on the pages that its process has drawn before.

PDFium replaces a font that is neither embedded nor installed with one of two variable fonts. They
keep the weight and width of the last glyph that was drawn, in any document, and the next page's
glyphs are measured in that state. Boxes then differ by up to half an em, and words fuse or split.
"""

from itertools import cycle

import pypdfium2 as pdfium

# The flags choose the sans-serif and the serif font. These stems, with no width, come nearest to
# how each is in a new process.
_FONT = b"""<</Type/Font /Subtype/Type1 /BaseFont/Missing /FirstChar 110 /Widths[0] /FontDescriptor
<</Flags %d /StemV %d /ItalicAngle 0 /Ascent 700 /CapHeight 700 /Descent -200>> >>"""
_FONTS = b"<</A %s /B %s>>" % (_FONT % (32, 94), _FONT % (34, 75))
_PDF = b"""%%PDF-1.4
1 0 obj <</Type/Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type/Pages /Count 1 /Kids[3 0 R]>> endobj
3 0 obj <</Type/Page /Parent 2 0 R /MediaBox[0 0 8 8] /Contents 4 0 R /Resources<</Font %s>> >>
endobj
4 0 obj <</Length %d>> stream
%s
endstream endobj
trailer <</Root 1 0 R>>"""
_sizes = cycle(range(10_000, 20_000))  # a glyph that PDFium finds in its cache changes no state


def reset_substitute_fonts() -> None:
    """Draws one glyph in each, since PDFium has no call for this. It takes about 0.3 ms."""
    size = next(_sizes) / 5000
    content = b"BT /A %f Tf (n) Tj /B %f Tf (n) Tj ET" % (size, size)
    with pdfium.PdfDocument(_PDF % (_FONTS, len(content), content)) as document:
        document[0].render().close()
