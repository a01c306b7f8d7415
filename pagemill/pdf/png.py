"""Lossless page images at the least cost.

Pillow and OpenCV spend more time on a PNG than PDFium does on the page. Writing the few chunks
here lets ISA-L do the compression, and sends a page without colour as one channel.
"""

import struct

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # height x width for grey, height x width x 3 for RGB

_GREY, _RGB = 0, 2
_NO_FILTER, _UP_FILTER = 0, 2


def encode_png(pixels: Pixels) -> bytes:
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    lines = np.empty((height, 1 + rows.shape[1]), np.uint8)
    if _is_mostly_white(rows):  # type on white compresses best as it is
        lines[:, 0] = _NO_FILTER
        lines[:, 1:] = rows
    else:
        lines[:, 0] = _UP_FILTER
        lines[0, 1:] = rows[0]
        np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    header = struct.pack(">IIBBBBB", width, height, 8, _RGB if pixels.ndim == 3 else _GREY, 0, 0, 0)
    data = isal_zlib.compress(lines.data, 1)
    chunks = (_chunk(b"IHDR", header), _chunk(b"IDAT", data), _chunk(b"IEND", b""))
    return b"".join((b"\x89PNG\r\n\x1a\n", *chunks))


def _is_mostly_white(rows: Pixels) -> bool:
    return bool((rows[::16, ::16] == 255).mean() > 0.6)


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join((struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)))
