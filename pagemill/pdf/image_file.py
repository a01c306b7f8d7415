"""A PNG, JPEG, TIFF or WebP file, as a document with a page for each frame."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pagemill.errors import DocumentError, PageError
from pagemill.pdf.png import Pixels

Image.MAX_IMAGE_PIXELS = None  # --max-image-megapixels is the limit, checked before decoding


class ImageFile:
    title = ""

    def __init__(self, path: Path, max_megapixels: int) -> None:
        self._max_megapixels = max_megapixels
        try:
            self._image = Image.open(path, formats=("PNG", "JPEG", "TIFF", "WEBP"))
            # Other formats' further frames are previews or animation, not pages.
            is_tiff = self._image.format == "TIFF"
            self.pages: int = getattr(self._image, "n_frames", 1) if is_tiff else 1
        except (OSError, ValueError, SyntaxError, TypeError, EOFError):
            raise DocumentError("the image is damaged or truncated") from None
        if excess := self._excess():
            raise DocumentError(excess, lasting=False)

    def label(self, number: int) -> str:
        return ""

    def frame(self, number: int) -> Image.Image:
        """The page as a viewer shows it: upright, on white, in 8-bit grey or RGB."""
        try:
            self._image.seek(number - 1)
            if excess := self._excess():
                raise PageError(excess)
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
        across, down = map(float, self._image.info.get("dpi") or (1, 1))
        if 1.5 < across / (down or across or 1) < 2.5:  # a fax has pixels twice as tall as wide
            image = image.resize((image.width, round(image.height * across / down)))
        return image

    def close(self) -> None:
        self._image.close()

    def _excess(self) -> str:
        width, height = self._image.size
        if width * height <= self._max_megapixels * 1e6:
            return ""
        return (
            f"the image has {width} x {height} pixels, over the limit of "
            f"{self._max_megapixels} million (--max-image-megapixels)"
        )


def resample(image: Image.Image, longest_side: int) -> Pixels:
    scale = longest_side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
