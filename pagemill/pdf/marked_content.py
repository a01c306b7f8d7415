"""What a file says of its text objects: which are artifacts, and what their glyphs stand for.

Scripts that join and reorder their letters are drawn in clusters, each with its `ActualText`.
PDFium repeats that text, and gives it the box of only one glyph, so clusters are measured here.
"""

import ctypes
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import pypdfium2.raw as raw

from pagemill.document.geometry import Rect
from pagemill.pdf.glyph_table import unchecked
from pagemill.pdf.scripts import JOINERS, SHAPED
from pagemill.pdf.textmarks import Objects, Point, bounds_of, origin_of, read_string

_count_marks = unchecked(raw.FPDFPageObj_CountMarks, ctypes.c_int)
_mark = unchecked(raw.FPDFPageObj_GetMark, ctypes.c_void_p)


class Marking(NamedTuple):
    artifact: bool = False
    cluster: int = 0  # the address of the mark that has its ActualText, if it is shaped


class Cluster(NamedTuple):
    """In PDF coordinates."""

    text: str
    ink: Rect
    origin: Point
    start: float  # the least x at which one of its glyphs is set
    following: Point  # where the next text object is set, which may be a space


class MarkedContent:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._markings: dict[int, Marking] = {}
        self._is_artifact: dict[int, bool] = {}
        self._texts: dict[int, str] = {}

    def of(self, owner: int) -> Marking:
        """How the text object at this address is marked."""
        if owner not in self._markings:
            handle = ctypes.c_void_p(owner)
            artifact, cluster = False, 0
            for index in range(_count_marks(handle)):
                mark = _mark(handle, ctypes.c_ulong(index))
                if mark not in self._is_artifact:
                    self._read(mark)
                artifact |= self._is_artifact[mark]
                cluster = mark if mark in self._texts else cluster
            self._markings[owner] = Marking(artifact, cluster)
        return self._markings[owner]

    @cached_property
    def clusters(self) -> dict[int, Cluster]:
        """By the addresses of their marks."""
        texts = self._objects.text_objects
        members: dict[int, list[int]] = defaultdict(list)
        for at, (handle, _) in enumerate(texts):
            if mark := self.of(ctypes.addressof(handle.contents)).cluster:
                members[mark].append(at)
        clusters = {}
        for mark, places in members.items():
            boxes = [bounds_of(*texts[at]) for at in places]
            origins = [origin_of(*texts[at]) for at in places]
            x0, y0, x1, y1 = zip(*boxes, strict=True)
            widest = max(range(len(boxes)), key=lambda at: x1[at] - x0[at])
            clusters[mark] = Cluster(
                text=self._texts[mark],
                ink=(min(x0), min(y0), max(x1), max(y1)),
                origin=origins[widest],
                start=min(x for x, _ in origins),
                following=origin_of(*texts[min(places[-1] + 1, len(texts) - 1)]),
            )
        return clusters

    def _read(self, mark: int) -> None:
        handle, length = ctypes.cast(mark, raw.FPDF_PAGEOBJECTMARK), ctypes.c_ulong()

        def name(buffer: object, size: int) -> int:
            raw.FPDFPageObjMark_GetName(handle, buffer, size, length)
            return length.value

        self._is_artifact[mark] = read_string(name) == "Artifact"
        if raw.FPDFPageObjMark_GetParamBlobValue(handle, b"ActualText", None, 0, length):
            blob = (ctypes.c_ubyte * length.value)()
            raw.FPDFPageObjMark_GetParamBlobValue(handle, b"ActualText", blob, len(blob), length)
            data = bytes(blob)
            text = data.decode("utf-16" if data[:2] == b"\xfe\xff" else "utf-8-sig", "ignore")
            is_ligature = len(text) in (2, 3) and text.isalpha()
            if is_ligature or text in JOINERS or SHAPED.search(text):
                self._texts[mark] = text
