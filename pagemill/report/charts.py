"""The charts' geometry. Positions are percentages, so a chart fits any width without script."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from pagemill.report.templating import rounded, unbroken_duration
from pagemill.report.timeline import Series, Timeline

_MOST_TIME_STEPS = 6
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)
_DAY = 86400
_LEAST_WIDTH = 0.5  # one failure in a million, or a short outage in a long run, must still show


@dataclass(frozen=True)
class ChartLine:
    name: str
    style: str
    path: str
    area: str
    mean: float
    peak: float


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[ChartLine]
    y_ticks: list[tuple[float, str]]  # from the top
    x_ticks: list[tuple[float, str]]  # from the left
    outages: list[tuple[float, float]]  # left edge and width
    readouts: list[str]  # one for each bin


def charts_of(timeline: Timeline) -> list[Chart]:
    """The CPU engine has no window, and a server without /metrics has no gauges."""
    charts = [_chart("Pages a second", timeline, {"pages/s": ("area", timeline.rate)})]
    if any(timeline.window):
        lines = {"in flight": ("area", timeline.in_flight), "window": ("limit", timeline.window)}
        charts.append(_chart("Window", timeline, lines))
    if any(value is not None for value in timeline.running):
        lines = {"running": ("area", timeline.running), "waiting": ("queue", timeline.waiting)}
        charts.append(_chart("Requests at the server", timeline, lines))
    return charts


def shares(counts: Mapping[str, int]) -> Iterator[tuple[str, float, float]]:
    """The name, left edge and width of each part of a stacked bar."""
    total = sum(counts.values())
    widths = {name: max(2 * _LEAST_WIDTH, 100 * n / total) for name, n in counts.items() if n}
    left, scale = 0.0, 100 / (sum(widths.values()) or 1)
    for name, width in widths.items():
        yield name, round(left, 2), round(width * scale, 2)
        left += width * scale


def y_ticks(peak: float) -> list[float]:
    """Three to five round values from 0 up, of which the last is no less than the peak."""
    rough = (peak or 1) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(m * power for m in (1, 2, 5, 10) if m * power >= rough)
    return [step * index for index in range(math.ceil((peak or 1) / step) + 1)]


def _chart(title: str, timeline: Timeline, lines: dict[str, tuple[str, Series]]) -> Chart:
    levels = y_ticks(max(value or 0 for _, series in lines.values() for value in series))
    top, seconds, bins = levels[-1], timeline.seconds, len(timeline.rate)
    readouts = []
    for index in range(bins):
        values = ((name, series[index]) for name, (_, series) in lines.items())
        parts = [f"{rounded(value)} {name}" for name, value in values if value is not None]
        readouts.append(" · ".join([unbroken_duration((index + 0.5) * seconds / bins), *parts]))
    return Chart(
        title=title,
        lines=[_line(name, style, series, top) for name, (style, series) in lines.items()],
        y_ticks=[(round(100 - 100 * level / top, 2), f"{level:,g}") for level in levels],
        x_ticks=_x_ticks(seconds),
        outages=_bands(timeline),
        readouts=readouts,
    )


def _line(name: str, style: str, series: Series, top: float) -> ChartLine:
    width = 100 / len(series)
    path = area = ""
    for measured, stretch in groupby(enumerate(series), lambda item: item[1] is not None):
        if measured:
            points = [((i + 0.5) * width, 100 - 100 * (value or 0) / top) for i, value in stretch]
            (left, first), (right, last) = points[0], points[-1]
            left, right = left - width / 2, right + width / 2
            trace = " ".join(f"{x:.1f},{y:.1f}" for x, y in [(left, first), *points, (right, last)])
            path += f"M{trace}"
            area += f"M{left:.1f},100 {trace} {right:.1f},100Z"
    values = [value for value in series if value is not None] or [0]
    return ChartLine(name, style, path, area, sum(values) / len(values), max(values))


def _x_ticks(seconds: float) -> list[tuple[float, str]]:
    rough = seconds / _MOST_TIME_STEPS
    step = next((step for step in _TIME_STEPS if step >= rough), math.ceil(rough / _DAY) * _DAY)
    unit, name = next(
        unit for unit in ((_DAY, "d"), (3600, "h"), (60, "min"), (1, "s")) if step >= unit[0]
    )
    return [
        (round(100 * moment / seconds, 2), f"{moment // unit} {name}" if moment else "0")
        for moment in range(0, int(seconds) + 1, step)
    ]


def _bands(timeline: Timeline) -> list[tuple[float, float]]:
    bands: list[tuple[float, float]] = []
    for start, end in timeline.outages:
        left = min(100 - _LEAST_WIDTH, 100 * start / timeline.seconds)
        right = max(left + _LEAST_WIDTH, 100 * end / timeline.seconds)
        if bands and left <= bands[-1][1]:
            left = bands.pop()[0]
        bands.append((left, right))
    return [(round(left, 2), round(right - left, 2)) for left, right in bands]
