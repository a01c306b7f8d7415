"""Runs the two PP-OCR models that come in RapidOCR's wheel, on one thread.

RapidOCR's own pipeline pads lines into batches and detects at full size, at several times the cost,
and does not say where in a line each word stands.
"""

import math
import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagemill.common.home import NO_TELEMETRY
from pagemill.document.geometry import Box
from pagemill.errors import SetupError
from pagemill.pdf.opencv import cv2

Grey = NDArray[Any]

_LINE_HEIGHT = 48  # pixels, fixed by the model
_MAX_LINE_WIDTH = 4000


class Strip(NamedTuple):
    """The outline of a line of text, in pixels."""

    x: float  # its middle
    y: float
    length: float
    height: float
    angle: float  # degrees clockwise, from -45 to 135

    @property
    def box(self) -> Box:
        """The upright box around it."""
        cos, sin = (abs(part(math.radians(self.angle))) for part in (math.cos, math.sin))
        across, down = self.length * cos + self.height * sin, self.length * sin + self.height * cos
        return Box(self.x, self.y, self.x, self.y).grown(across / 2, down / 2)


class Letter(NamedTuple):
    text: str
    at: float  # as a share of the line's length
    confidence: float


class Span(NamedTuple):
    """The stretch of a line that a recognizer read as one word."""

    text: str  # in reading order
    start: float  # as shares of the line's length
    end: float
    confidence: float


@cache
def _model(kind: str) -> Any:
    os.environ.update(NO_TELEMETRY)
    import onnxruntime

    spec = find_spec("rapidocr")
    folder = Path(spec.origin).parent / "models" if spec and spec.origin else None
    if not (paths := sorted(folder.glob(f"*_{kind}_*.onnx")) if folder else []):
        raise SetupError(
            "OCR cannot start, because rapidocr's models are missing. "
            "Reinstall it: pip install --force-reinstall rapidocr"
        )
    cv2.setNumThreads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # every line has a width of its own
    return onnxruntime.InferenceSession(paths[-1], options, providers=["CPUExecutionProvider"])


@cache
def _alphabet() -> list[str]:
    return ["", *_model("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


@cache
def knows(char: str) -> bool:
    return char in _alphabet()


def _run(kind: str, image: Grey) -> NDArray[np.float32]:
    model = _model(kind)
    tensor = np.repeat((image.astype(np.float32) / 127.5 - 1)[None, None], 3, axis=1)
    result: NDArray[np.float32] = model.run(None, {model.get_inputs()[0].name: tensor})[0][0]
    return result


def resized(image: Grey, scale: float) -> Grey:
    size = [max(round(side * scale), 1) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def detect(page: Grey, scale: float) -> list[Strip]:
    """The lines of text, as seen with the page resized by `scale`."""
    small = resized(page, scale)
    padding = [(0, -side % 32) for side in small.shape]
    odds = _run("det", np.pad(small, padding, constant_values=int(np.median(small))))[0]
    mask = (odds > 0.3).astype(np.uint8)
    count, labels = cv2.connectedComponents(mask)
    areas = np.bincount(labels.ravel(), None, count).clip(1)
    means = np.bincount(labels.ravel(), odds.ravel(), count) / areas
    strips = []
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (length, height), angle = cv2.minAreaRect(contour)
        if means[labels[contour[0][0][1], contour[0][0][0]]] < 0.5 or max(length, height) < 2:
            continue
        if height > length:
            length, height, angle = height, length, angle + 90
        length, height = length + 1, height + 1
        # The model marks only the core of a line; this undoes the shrinking that it was taught.
        grown = 1.7 * length * height / (length + height)
        place = x + 0.5, y + 0.5, length + grown, height + grown
        x, y, length, height = (value / scale for value in place)
        strips.append(Strip(x, y, length, height, (angle + 45) % 180 - 45))
    return strips


def cut_out(page: Grey, strip: Strip) -> Grey:
    size = max(round(strip.length), 2), max(round(strip.height), 2)
    matrix: NDArray[Any] = cv2.getRotationMatrix2D((strip.x - 0.5, strip.y - 0.5), strip.angle, 1)
    matrix[:, 2] += size[0] / 2 - strip.x, size[1] / 2 - strip.y
    return cv2.warpAffine(
        page, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def recognize(line: Grey, squeeze: float = 1) -> list[Letter]:
    """Reads one line. The cost goes with its width, which `squeeze` scales."""
    height, width = line.shape
    width = min(max(round(squeeze * width * _LINE_HEIGHT / height / 8) * 8, 16), _MAX_LINE_WIDTH)
    method = cv2.INTER_AREA if height > _LINE_HEIGHT else cv2.INTER_LINEAR
    odds = _run("rec", cv2.resize(line, (width, _LINE_HEIGHT), interpolation=method))
    best, alphabet = odds.argmax(axis=1), _alphabet()
    return [
        Letter(alphabet[code], (step + 0.5) / len(best), float(odds[step, code]))
        for step, code in enumerate(best.tolist())
        if code and (not step or code != best[step - 1])
    ]
