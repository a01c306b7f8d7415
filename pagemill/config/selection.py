"""Ranges of page numbers, such as 1-5,9."""

import re

_RANGE = re.compile(r"(\d{1,9})(?:(-)(\d{1,9})?)?")
_OPEN_END = 10**9


def normalise(text: str) -> str:
    """Sorted and merged, so that equal selections have equal texts. Raises ValueError."""
    merged: list[range] = []
    for span in sorted(_ranges(text), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            span = range(merged[-1].start, max(span.stop, merged.pop().stop))
        merged.append(span)
    return ",".join(map(_spelt, merged))


def select(selection: str, pages: int) -> list[int]:
    """Those of a file's pages that a normalised selection names. An empty one names all."""
    return [
        n for span in _ranges(selection or "1-") for n in span[: max(0, pages + 1 - span.start)]
    ]


def _ranges(text: str) -> list[range]:
    spans = []
    for part in re.sub(r"\s*[-–—]\s*", "-", text).replace(",", " ").split() or [""]:
        found = _RANGE.fullmatch(part)
        last = found and int(found[3] or (_OPEN_END if found[2] else found[1]))
        if not found or not last or not 0 < int(found[1]) <= last:
            raise ValueError(
                f"{part!r} is neither a page nor a range: write 1-5,9, counting from 1"
            )
        spans.append(range(int(found[1]), last + 1))
    return spans


def _spelt(span: range) -> str:
    if len(span) == 1:
        return str(span.start)
    return f"{span.start}-{'' if span.stop > _OPEN_END else span.stop - 1}"
