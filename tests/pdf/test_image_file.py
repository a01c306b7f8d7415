import pytest
from PIL import Image, TiffImagePlugin

from pagemill.pdf.image_file import ImageFile

SUBFILE_TYPE, ORIENTATION = 254, 274


def test_a_tiffs_thumbnails_are_no_pages(tmp_path):
    frames = [(16, 10, 1), (400, 20, 2), (16, 30, 1), (100, 40, 0), (400, 50, 1)]
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as tiff:
        for side, shade, kind in frames:
            Image.new("L", (side, side), shade).save(tiff, "TIFF", tiffinfo={SUBFILE_TYPE: kind})
            tiff.newFrame()
    file = ImageFile(tmp_path / "a.tif", 1)
    assert [file.frame(n + 1).getpixel((0, 0)) for n in range(file.pages)] == [20, 40, 50]


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("dpi", [(204, 98), (204, 196), (204, 391), (408, 98), (300, 300)])
def test_a_fax_has_the_shape_of_its_paper(tmp_path, dpi, orientation):
    inches = Image.new("1", (2 * dpi[0], 3 * dpi[1]))
    inches.save(
        tmp_path / "a.tif", dpi=dpi, compression="group4", tiffinfo={ORIENTATION: orientation}
    )
    size = ImageFile(tmp_path / "a.tif", 1).frame(1).size
    assert size == (2 * max(dpi), 3 * max(dpi))[:: 1 if orientation == 1 else -1]


@pytest.mark.parametrize("dpi", [(300, 1), (0, 0), (0, 200)])
def test_a_senseless_resolution_is_ignored(tmp_path, dpi):
    Image.new("L", (20, 30)).save(tmp_path / "a.png", dpi=dpi)
    assert ImageFile(tmp_path / "a.png", 1).frame(1).size == (20, 30)
