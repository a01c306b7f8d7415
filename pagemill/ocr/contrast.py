"""A scan at one size, and how far its thin marks stand out from the paper."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.pdf.opencv import cv2
from pagemill.pdf.png import Pixels

_SIDE = 1288  # the longest side, in pixels, that its users' lengths are meant for
_WIDEST_STROKE = 15
PRINT = 60  # the least contrast of print, of 255


class ScanContrast(NamedTuple):
    grey: NDArray[Any]
    contrast: NDArray[Any]

    @classmethod
    def of(cls, pixels: Pixels) -> "ScanContrast":
        grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        if (scale := _SIDE / max(grey.shape)) != 1:
            size = [max(round(side * scale), 1) for side in grey.shape[::-1]]
            method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
            grey = cv2.resize(grey, size, interpolation=method)
        kernel = np.ones((_WIDEST_STROKE, _WIDEST_STROKE), np.uint8)
        return cls(grey, cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, kernel))
