"""Makes whole rules of the pieces that they are drawn in."""

from collections.abc import Iterator

from pagemill.layout.lines import split_runs
from pagemill.pdf.sheet import Rule

_SNAP = 2.5  # points within which two rules are one
_MAX_RULES = 2500  # the longest page has room for about 2,000 rows


def join_rules(pieces: list[Rule]) -> list[Rule]:
    """Whole rules from the pieces, often one a cell, that they are drawn in."""
    rules = []
    for shade in (False, True):
        alike = [piece for piece in pieces if piece.shade == shade]
        level = _join([(p.y, p.x0, p.x1) for p in alike if p.width >= p.height])
        plumb = _join([(p.x, p.y0, p.y1) for p in alike if p.width < p.height])
        rules += [Rule(start, at, end, at, shade) for at, start, end in level]
        rules += [Rule(at, start, at, end, shade) for at, start, end in plumb]
    return sorted(rules, key=lambda rule: -rule.width - rule.height)[:_MAX_RULES]


def _join(pieces: list[tuple[float, float, float]]) -> Iterator[tuple[float, float, float]]:
    for track in split_runs(sorted(pieces), lambda track, piece: piece[0] - track[0][0] > 1.2):
        track.sort(key=lambda piece: piece[1])
        at, start, end = track[0]
        for next_at, next_start, next_end in [*track[1:], (0, float("inf"), 0)]:
            if next_start > end + _SNAP:
                if end - start > 5:
                    yield at, start, end
                at, start, end = next_at, next_start, next_end
            end = max(end, next_end)
