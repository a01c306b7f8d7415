"""Reads a page's tables with the network, and says how likely each is to be wrong."""

import numpy as np

from pagemill.document.geometry import Box
from pagemill.layout.lines import Line, rows_of
from pagemill.layout.tables.graph import Graph
from pagemill.layout.tables.network import (
    SAME_FLOW,
    SAME_TABLE,
    SHARE_COLUMN,
    SHARE_ROW,
    trained_network,
)
from pagemill.layout.tables.odds import Odds, probability
from pagemill.layout.tables.phrases import describe, split_phrases
from pagemill.layout.tables.structure import Group, Slot, find_slots, header_rows
from pagemill.layout.tables.table import CellRegion, Gap, TableRegion, is_number
from pagemill.pdf.sheet import RoundedFrame, Rule, Sheet

# The mean probability that its phrases are in a table.
_POSSIBLE, _LIKELY, _SURE = 0.2, 0.6, 0.95
_WORSE_THAN_TEXT = 0.15  # of its risk
_LEAST_PHRASES = 3
_TICK = 26  # points: the width and height of a drawn tick or bullet


class TableReader:
    def __init__(self, lines: list[Line], rules: list[Rule], sheet: Sheet) -> None:
        phrases = split_phrases(lines, rules)
        self._phrases, self._sheet = [phrase for phrase, _ in phrases], sheet
        self._odds = Odds(Graph(describe(phrases, rules, is_scan=sheet.scanned)), trained_network())
        self._is_free = np.ones(len(phrases), bool)
        self._chances = self._odds.in_table * [not line.listed for _, line in phrases]
        self.tables: list[TableRegion] = []
        groups = self._odds.groups(np.flatnonzero(self._chances > 0.5).tolist(), SAME_TABLE)
        for group in sorted(groups, key=len, reverse=True):
            members = self._within(group)
            if table := self._table(members):
                self.tables.append(table)
                self._is_free[members] = False

    def _within(self, group: Group) -> Group:
        """What lies inside a table's box is in that table."""
        if len(free := [self._phrases[at] for at in group if self._is_free[at]]) < _LEAST_PHRASES:
            return []
        box, (x, y) = Box.around(free), self._odds.graph.middles
        is_inside = (box.x0 < x) & (x < box.x1) & (box.y0 < y) & (y < box.y1)
        return np.flatnonzero(self._is_free & is_inside).tolist()

    def _table(self, members: Group) -> TableRegion | None:
        if not members:
            return None
        box = Box.around(self._phrases[at] for at in members)
        is_on_artwork = _is_on_artwork(box, self._sheet)
        if self._chances[members].mean() < (_SURE if is_on_artwork else _LIKELY):
            return None
        slots = find_slots(members, self._odds)
        table = TableRegion.of(box, [*map(self._cell, slots)])
        table.header_rows, table.risk = header_rows(slots, self._odds), _risk(slots, self._odds)
        if table.risk > _WORSE_THAN_TEXT and not _has_rows_of_numbers(table.lines):
            return None  # as when it takes half of a list, and cuts a sentence
        is_labels = table.may_be_labels or (not table.is_sure and _has_curves(box, self._sheet))
        return None if min(table.shape) < 2 or (is_on_artwork and is_labels) else table

    def _cell(self, slot: Slot) -> CellRegion:
        columns, rows = slot.tracks
        lines = [self._phrases[at] for at in slot.phrases]
        return CellRegion(rows.start, columns.start, len(rows), len(columns), lines)

    def near_misses(self) -> list[Box]:
        """Rows of several numbers that were left as text, though they might well be a table."""
        members = np.flatnonzero(self._is_free & (self._chances > _POSSIBLE)).tolist()
        groups = ([self._phrases[at] for at in x] for x in self._odds.groups(members, SAME_TABLE))
        boxes = (Box.around(x) for x in groups if _has_rows_of_numbers(x))
        return [box for box in boxes if not _is_on_artwork(box, self._sheet)]

    def gaps(self) -> list[Gap]:
        odds, found = self._odds, []
        is_text = self._is_free[odds.a] & self._is_free[odds.b]
        columns = odds.a[is_text], odds.b[is_text], -odds.pairs[is_text, SAME_FLOW]
        for a, b, apart in zip(*(column.tolist() for column in columns), strict=True):
            left, right = sorted((self._phrases[a], self._phrases[b]), key=lambda x: x.x0)
            if left.x1 < right.x0 and left.y_overlap(right) > -left.size:
                top, bottom = sorted((left.y, right.y))
                found.append(Gap(left.x1, top, right.x0, bottom, apart))
        return found


def _has_rows_of_numbers(phrases: list[Line]) -> bool:
    return sum(sum(is_number(x.text) for x in row) > 1 for row in rows_of(phrases)) > 1


def _has_curves(box: Box, sheet: Sheet) -> bool:
    curves = (x for x in sheet.drawings if not isinstance(x, RoundedFrame))
    return any(box.holds(x) and x.width + x.height > _TICK for x in curves)


def _is_on_artwork(box: Box, sheet: Sheet) -> bool:
    """The network sees no pictures and no curves, and their labels may stand in rows too."""
    pictures = [] if sheet.scanned else sheet.images + sheet.unsure_images
    return _has_curves(box, sheet) or any(image.holds(box) for image in pictures)


def _risk(slots: list[Slot], odds: Odds) -> float:
    """Of the pairs of neighbours in and around the table, the share that it expects to be wrong."""
    extents = np.full((odds.graph.count, 4), -1)
    for slot in slots:
        columns, rows = slot.tracks
        extents[slot.phrases] = columns.start, rows.start, columns.stop, rows.stop
    a, b = extents[odds.a], extents[odds.b]
    members = (a[:, 0] >= 0).astype(int) + (b[:, 0] >= 0)
    shared = (a[:, :2] < b[:, 2:]) & (b[:, :2] < a[:, 2:])
    placed = odds.pairs[:, [SHARE_COLUMN, SHARE_ROW]] * np.where(shared, 1, -1)
    inner = odds.in_one_table * probability(placed.min(axis=1))
    right = np.where(members == 2, inner, 1 - odds.in_one_table)
    return float(1 - right[members > 0].mean())
