"""Tells headers, footers, page numbers and line numbers from the text, on one page alone."""

import re
from collections.abc import Callable
from itertools import pairwise

from pagemill.layout.lines import Line, box_of, rows_of
from pagemill.layout.spelling import CAPTION, MARKER
from pagemill.pdf.textshapes import Box, Sheet

_FOLIO = re.compile(
    r"\W*((page|p\.|seite|página|pagina|pág\.|стр\.|第) ?)?([A-Z]{1,2}[-–]?)?"
    r"(\d{1,4}([-–.]\d{1,3})?|(?=[ivxl])x{0,3}(ix|iv|v?i{0,3}))"
    r"( ?(of|/|von|de|sur|di) ?\d{1,4})? ?[页頁]?\W*",
    re.I,
)
_IMPRINT = re.compile(
    r"©|\bcopyright\b|all rights reserved|\bdoi\b|https?://|www\.|\bis[sb]n\b"
    r"|downloaded (from|by|on)"
    r"|\bvol(\.|ume) ?\d|\bpage \d+|\barxiv:|\bpreprint\b|creative ?commons|\b(tel|fax|phone)\b[.:]"
    r"|\bjournal\b|\bproceedings\b|\bconfidential\b",
    re.I,
)
_NOTICE = re.compile(r"©|all rights reserved|downloaded (from|by)|\bissn\b", re.I)
_FOOTNOTE = re.compile(
    r"[*∗†‡§¹²³⁴-⁹]|(notes?|sources?)\b[:.]|(\d{1,2}|[a-z])[ .)] ?[^\W\d].{30,}\.$"
    r"|\d{1,2}\.? (https?:|www\.)\S+$|\d{1,2}\. [^\W\d].{45}|\[\d{1,3}\] ",
    re.I,
)
_NUMBERED = re.compile(r"(\d+(\.\d+)+\.?|\d{1,2}\.|[IVX]+\.|[A-Z]\.) \w")


def split_margins(
    lines: list[Line], others: list[Box], sheet: Sheet, em: float
) -> tuple[list[Line], list[Line], list[Line]]:
    """The lines above the text, those of the text, and those below or beside it."""
    beside = _line_numbers(lines, em) or _side_folio(lines, sheet, em)
    rest = [line for line in lines if line not in beside]
    top = _outer(rest, others, sheet, em, foot=False)
    rest = [line for line in rest if line not in top]
    foot = _outer(rest, others, sheet, em, foot=True)
    body = [line for line in rest if line not in foot]
    if not body and not others:
        return [], lines, []
    return (
        [line for line in lines if line in top],
        body,
        [line for line in lines if line in foot or line in beside],
    )


def _outer(
    lines: list[Line], others: list[Box], sheet: Sheet, em: float, *, foot: bool
) -> set[Line]:
    """Peels bands of lines off the top or the foot, for as long as they look like furniture."""

    def near(box: Box) -> float:
        return sheet.height - box.y1 if foot else box.y0

    def far(box: Box) -> float:
        return near(box) + box.height

    found = {line for line in lines if far(line) < 0.12 * sheet.height and line.words[0].artifact}
    if 2 * len(found) > len(lines) or sum(x.words[0].artifact for x in lines) > 0.5 * len(lines):
        found = set()
    bands: list[list[Box]] = []
    edge = 0.0
    for box in sorted([*(x for x in lines if x not in found), *others], key=near):
        if not bands or near(box) - edge > 0.62 * min(box.height, em) + 0.12 * em:
            bands.append([])
        bands[-1].append(box)
        edge = max(edge, far(box))
    for depth, (band, inner) in enumerate(pairwise([*bands, []][:5])):
        text = [box for box in band if isinstance(box, Line)]
        reach = max(map(far, band))
        gap = (min(map(near, inner)) - reach) / em if inner else 0
        outermost = depth == 0 and not found
        if len(text) == len(band) and _belongs(text, bands[depth + 1 : depth + 3], em):
            break
        ruled = any(
            rule.width > 0.5 * sheet.width and -0.2 * em < near(rule) - reach < min(gap, 1.3) * em
            for rule in sheet.rules
            if not rule.shade
        )
        if (
            len(text) == len(band)
            and inner
            and (
                _is_furniture(text, reach / sheet.height, gap, em, foot=foot, outermost=outermost)
                or (
                    outermost
                    and _is_running_line(
                        text, reach / sheet.height, gap, em, ruled=ruled, foot=foot
                    )
                )
            )
        ):
            found.update(text)
            continue
        if len(band) > 1:
            found.update(_crowded(rows_of(band)[:: -1 if foot else 1][:6], far, sheet.height, em))
        break
    return found


def _belongs(band: list[Line], inner: list[list[Box]], em: float) -> bool:
    """Whether the band only goes on with what is inside it: a table, a list or spaced lines."""
    if not inner or (len(band) == 1 and _FOLIO.fullmatch(band[0].text)):
        return False
    lines = [box for box in inner[0] if isinstance(box, Line)]
    if not any(abs(line.size - band[0].size) < 0.04 * em for line in lines):
        return False
    gap = -box_of(band).y_overlap(box_of(inner[0]))
    aligned = sum(
        any(
            min(abs(a.x0 - b.x0), abs(a.x1 - b.x1), abs(a.x - b.x)) < 1
            for b in lines
            if not b.prose
        )
        for a in band
    )
    if (aligned > 2 and gap < 3 * em) or (
        gap < 2.5 * em and "...." in band[0].text.replace(" ", "")
    ):
        return True
    usual = -box_of(inner[0]).y_overlap(box_of(inner[-1]))
    is_body = band[0].size > 0.96 * em and len(rows_of(inner[0])) == 1
    return is_body and gap < 1.2 * usual and usual < 2.5 * em


def _crowded(
    rows: list[list[Box]], far: Callable[[Box], float], height: float, em: float
) -> list[Line]:
    """Furniture that stands as close to the text as its lines do: a lone page number with what is
    outside it, or an imprint in small type. The rows come from the page's edge inwards."""
    outside: list[Line] = []
    found: list[Line] = []
    for row, inner in pairwise([*rows, []]):
        lines = [box for box in row if isinstance(box, Line)]
        if len(lines) < len(row) or far(row[0]) > 0.13 * height:
            break
        if any(_FOOTNOTE.match(line.text) for line in lines):
            break
        outside += lines
        apart = not inner or box_of(row).y_overlap(box_of(inner)) < -0.15 * em
        text = " ".join(line.text for line in lines)
        small = all(line.size < 0.95 * em for line in outside)
        if len(row) == 1 and apart and _FOLIO.fullmatch(text) and text[-1] not in ".,)]":
            return (
                outside
                if len(outside) < 8 and (len(outside) < 4 or small or "age" in text)
                else found
            )
        if small and far(row[0]) < 0.07 * height and _NOTICE.search(text):
            found = list(outside)
    return found


def _is_furniture(
    band: list[Line], reach: float, gap: float, em: float, *, foot: bool, outermost: bool
) -> bool:
    """`reach` is how far the band comes in, in page heights; `gap` is in ems, to the next."""
    rows = rows_of(band)
    text = " ".join(line.text for row in rows for line in row)
    size = max(line.size for line in band if len(line.text) * 9 > len(text) / len(band)) / em
    if _FOLIO.fullmatch(text):
        return reach < (0.3 if outermost and foot else 0.2 if outermost else 0.14) and (
            size < 1.7 or reach < 0.1
        )
    if CAPTION.match(text) or len(rows) > 6:
        return False
    ends = [end for row in (rows[0], rows[-1]) for end in (row[0], row[-1])]
    folio = any(_FOLIO.fullmatch(end.text) and not MARKER.fullmatch(end.text) for end in ends)
    edgy = bool(re.search(r"^\d{1,4}\s+\S|\S\s+\d{1,4}$", text)) and len(rows) == 1
    imprint = bool(_IMPRINT.search(text))
    if (
        foot
        and any(_FOOTNOTE.match(" ".join(x.text for x in row)) for row in rows)
        and not (folio and len(rows) == 1 and rows[0][-1].x0 - rows[0][0].x1 > 2 * em)
    ):
        return False
    if len(rows) > 2:
        narrow = len(text) < 45 * len(rows)
        return (
            size < 1.03
            and gap > 0.9
            and (
                (imprint and reach < 0.15 and (narrow or size < 0.93 or gap > 2))
                or (reach < 0.1 and gap > 1.5 and (folio or (narrow and size < 0.93)))
            )
        )
    if size > 1.25:
        return (folio and len(band) > 1 and reach < 0.09 and size < 1.6) or (
            imprint and reach < 0.11
        )
    heading = not foot and (size > 1.08 or band[0].bold or bool(_NUMBERED.match(text)))
    if imprint and not (
        size > 0.97 and text[0].islower() and not text.startswith(("http", "www", "doi"))
    ):
        return reach < (0.16 if size < 0.97 or gap > 2 else 0.1)
    if folio and len(band) > 1 and len(rows[0]) < 5:
        spread = rows[0][-1].x0 - rows[0][0].x1 > 2.5 * em
        if spread or not heading:
            return reach < (0.2 if outermost and gap > 1 else 0.11)
    if edgy and not heading and outermost:
        return reach < 0.17 and gap > 1 and text[-1] not in ".:,"
    sentence = size > 0.95 and (text[-1] in ".:;,?" or text[0].islower()) and len(text) > 25
    if heading or sentence:
        return reach < 0.062 and gap > 1.2 and not _NUMBERED.match(text)
    if reach < 0.08:
        return gap > 0.9 or size < 0.95
    return (
        outermost
        and reach < 0.125
        and gap > (1.2 if size < 0.95 else 2)
        and len(rows) == 1
        and not (foot and text[-1] == "." and len(text) > 50)
    )


def _is_running_line(
    band: list[Line], reach: float, gap: float, em: float, *, ruled: bool, foot: bool
) -> bool:
    """One line that is set off from the text as only a running head is, though wide margins may
    bring it far into the page."""
    text = " ".join(line.text for line in band)
    size = max(line.size for line in band) / em
    if reach > (0.12 if foot else 0.16) or gap < 1 or size > 1.08 or len(rows_of(band)) > 1:
        return False
    if CAPTION.match(text) or _FOOTNOTE.match(text) or text[-1] == ":" or band[0].mono:
        return False
    row = sorted(band, key=lambda line: line.x0)
    spread = (
        len(row) in (2, 3)
        and row[-1].x0 - row[0].x1 > 6 * em
        and not any(x.prose and x.text[0].islower() for x in row)
    )
    if spread:
        return (ruled or gap > 1.4) and not all(
            line.bold and _NUMBERED.match(line.text) for line in row
        )
    if _NUMBERED.match(text) and not ruled:
        return False
    return not row[0].bold and (
        ruled or (text.isupper() and size < 0.93 and gap > 1.4 and not foot)
    )


def is_imprint(lines: list[Line], sheet: Sheet, em: float) -> bool:
    """A publisher's notice in small type, at the foot of one column."""
    text = " ".join(line.text for line in lines)
    return (
        len(lines) <= 4
        and all(line.y > 0.84 * sheet.height and line.size < 0.93 * em for line in lines)
        and not (_FOOTNOTE.match(text[:9]) or CAPTION.match(text))
        and bool(_NOTICE.search(text) or re.match(r"doi\b|https?://(dx\.)?doi", text, re.I))
    )


def _line_numbers(lines: list[Line], em: float) -> set[Line]:
    """Numbers that count up evenly beside the text of a manuscript or a pleading."""
    prose = [line for line in lines if line.prose]
    numbers = [line for line in lines if line.text.isdecimal() and len(line.text) < 5]
    if len(prose) < 5 or len(numbers) < 5:
        return set()
    text, wording = box_of(prose), box_of(x for x in lines if not x.text.isdecimal())
    found: set[Line] = set()
    for side in ([n for n in numbers if n.x1 < text.x0], [n for n in numbers if n.x0 > text.x1]):
        side.sort(key=lambda line: line.y)
        steps = [int(b.text) - int(a.text) for a, b in pairwise(side)]
        if len(side) < 4:
            continue
        counted = max(steps.count(1), steps.count(5)) >= 0.8 * len(steps)
        small = side[0].size < 0.85 * em and box_of(side).x_overlap(wording) < 0
        tall = box_of(side).height > 0.7 * text.height and (len(side) > 14 or steps[0] == 5)
        tabular = 2 * sum(len(row) > 2 for row in rows_of(lines)) > len(side)
        if counted and (small or (tall and not tabular)):
            found.update(side)
    return found


def _side_folio(lines: list[Line], sheet: Sheet, em: float) -> set[Line]:
    """A page number that stands alone in a side margin."""
    numbers = {line for line in lines if line.text.isdecimal() and len(line.text) < 5}
    if len(lines) - len(numbers) < 8:
        return set()
    text = box_of(line for line in lines if line not in numbers)
    outside = {
        line
        for line in numbers
        if line.x1 < min(text.x0 - em, 0.09 * sheet.width)
        or line.x0 > max(text.x1 + em, 0.91 * sheet.width)
    }
    return outside if len(outside) == 1 else set()
