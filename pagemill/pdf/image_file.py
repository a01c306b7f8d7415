"""A PNG, JPEG, TIFF or WebP file, as a document with a page for each frame."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

from pagemill.errors import DocumentError, PageError
from pagemill.pdf.pixels import Pixels

Image.MAX_IMAGE_PIXELS = None  # --max-image-megapixels is the limit, checked before decoding
_IS_REDUCED = 1  # a bit of a TIFF frame's NewSubfileType
_SIDEWAYS = (5, 6, 7, 8)  # orientations
_MOST_STRETCH = 5  # a fax's pixels are up to four times as tall as wide; more is a wrong tag


class ImageFile:
    def __init__(self, path: Path, max_megapixels: int) -> None:
        self._max_megapixels = max_megapixels
        try:
            self._image = Image.open(path, formats=("PNG", "JPEG", "TIFF", "WEBP"))
            # Other formats' further frames are previews or animation, not pages.
            self._frames = _tiff_pages(self._image) if self._image.format == "TIFF" else [0]
            self._image.seek(self._frames[0])
        except (OSError, ValueError, SyntaxError, TypeError, EOFError):
            raise DocumentError("the image is damaged or truncated") from None
        self.pages = len(self._frames)
        if excess := self._excess():
            raise DocumentError(excess, lasting=False)

    def label(self, number: int) -> str:
        return ""

    def frame(self, number: int) -> Image.Image:
        """The page as a viewer shows it: upright, on white, in 8-bit grey or RGB."""
        try:
            self._image.seek(self._frames[number - 1])
            if excess := self._excess():
                raise PageError(excess)
            stretch = self._stretch()  # first, as loading a TIFF's frame removes its orientation
            image = ImageOps.exif_transpose(self._image)
        except (OSError, SyntaxError, EOFError) as error:
            raise PageError(f"the image is damaged or truncated ({error})") from None
        if image.mode.startswith(("I", "F")):  # a plain conversion would clip it to white
            values = np.asarray(image, np.float32)
            image = Image.fromarray((values * (255 / max(values.max(), 1))).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("L" if image.mode in ("1", "L") else "RGB")
        image.info["dpi"] = self._image.info.get("dpi")
        width, height = image.width * max(1 / stretch, 1), image.height * max(stretch, 1)
        return image.resize((round(width), round(height))) if stretch != 1 else image

    def close(self) -> None:
        self._image.close()

    def _stretch(self) -> float:
        """How many times as tall as wide the upright frame's pixels are."""
        across, down = map(float, self._image.info.get("dpi") or (1, 1))
        if self._image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS:
            across, down = down, across
        is_sound = across < _MOST_STRETCH * down and down < _MOST_STRETCH * across
        return across / down if is_sound else 1

    def _excess(self) -> str:
        width, height = self._image.size
        if width * height <= self._max_megapixels * 1e6:
            return ""
        return (
            f"the image has {width} x {height} pixels, over the limit of "
            f"{self._max_megapixels} million (--max-image-megapixels)"
        )


def _tiff_pages(tiff: Image.Image) -> list[int]:
    """The frames but for thumbnails: those that are marked as reduced, and are not the largest."""
    frames = [
        (frame.width * frame.height, frame.getexif().get(ExifTags.Base.NewSubfileType, 0))
        for frame in ImageSequence.Iterator(tiff)
    ]
    largest = max(area for area, _ in frames)
    return [
        at for at, (area, kind) in enumerate(frames) if area == largest or not kind & _IS_REDUCED
    ]


def resample(image: Image.Image, longest_side: int) -> Pixels:
    scale = longest_side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
