"""Reads lines in the scripts that the built-in models lack, through the `tesseract` program."""

import io
import os
import re
import shutil
import subprocess
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from pagemill.errors import PageError
from pagemill.ocr.recognizer import Grey, Span
from pagemill.pdf.opencv import cv2

_LINE_HEIGHT = 64  # pixels
_BORDER = 12
_ONE_LINE = "7"  # Tesseract's page segmentation mode
_WORD_LEVEL = "5"
_MICRO_IN_GREEK = re.compile("(?<=[Ά-ώ])\xb5|\xb5(?=[Ά-ώ])")
_DIRECTION_MARKS = dict.fromkeys(map(ord, "\u200e\u200f"))


def to_install(packs: Sequence[str]) -> str:
    """What this machine lacks to read with these packs, or ""."""
    missing = [pack for pack in packs if pack not in _installed()]
    if not missing:
        return ""
    packages = " ".join(f"tesseract-ocr-{pack}" for pack in missing)
    return f"Tesseract with its data for {', '.join(missing)} (on Debian: apt install {packages})"


def read_lines(images: Sequence[Grey], packs: Sequence[str]) -> list[list[Span]]:
    """The lines go as the frames of one TIFF, so the program starts and loads its data once."""
    if not (images and packs):
        return [[] for _ in images]
    from PIL import Image

    frames, file = [Image.fromarray(_frame(image)) for image in images], io.BytesIO()
    frames[0].save(file, "TIFF", save_all=True, append_images=frames[1:], dpi=(300, 300))
    languages = "+".join([*packs, *({"eng"} & _installed())])
    options = "-l", languages, "--psm", _ONE_LINE, "-c", "tessedit_create_tsv=1"
    lines: list[list[Span]] = [[] for _ in images]
    for row in _run("stdin", "stdout", *options, data=file.getvalue()).splitlines():
        level, frame, *_, left, _, width, _, confidence, text = row.split("\t")
        text = unicodedata.normalize("NFC", text.translate(_DIRECTION_MARKS).strip())
        text = _MICRO_IN_GREEK.sub("μ", text)
        if level == _WORD_LEVEL and text:
            length = frames[int(frame) - 1].width - 2 * _BORDER
            start = (int(left) - _BORDER) / length
            word = Span(text, start, start + int(width) / length, float(confidence) / 100)
            lines[int(frame) - 1].append(word)
    return lines


def _frame(line: Grey) -> Grey:
    height, width = line.shape
    size = min(max(round(width * _LINE_HEIGHT / height), 1), 30_000), _LINE_HEIGHT
    line = cv2.resize(np.ascontiguousarray(line), size, interpolation=cv2.INTER_CUBIC)
    return np.pad(line, _BORDER, constant_values=int(np.median(line)))


@cache
def _installed() -> frozenset[str]:
    listing = _run("--list-langs") if shutil.which("tesseract") else ""
    return frozenset(listing.splitlines()[1:])


def _run(*arguments: str, data: bytes = b"") -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # each core has a page process already
    command = ["tesseract", *arguments]
    done = subprocess.run(command, input=data, capture_output=True, env=environment, check=False)
    if done.returncode:
        complaint = " ".join(done.stderr.decode(errors="replace").split())[-200:]
        raise PageError(f"Tesseract failed with status {done.returncode}: {complaint}")
    return done.stdout.decode(errors="replace")
