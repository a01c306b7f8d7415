"""Random charts, diagrams and forms, whose labels may pass for a table's cells."""

from dataclasses import replace
from itertools import pairwise

from training.markup import Block, Drawing, Shape, Text
from training.wording import Writer


def chart(w: Writer, room: float) -> list[Block]:
    panels = w.few(1, 3) if room > 30 else 1
    width, height = min(room / panels, w.uniform(18, 40)) - 5, w.uniform(7, 14)
    steps, count, step = (
        w.randint(3, 7),
        w.randint(3, max(3, int(width / 3))),
        w.choice([0.2, 5, 10, 250]),
    )
    size, has_grid, has_values, is_level = (
        w.choice([0.7, 0.85]),
        w.maybe(0.6),
        w.maybe(0.4),
        w.maybe(0.25),
    )
    chart, is_framed, has_titles = Drawing(height + 5.5, [], space=1.6), w.maybe(0.5), w.maybe(0.5)
    series = w.few(1, 3)
    for left in (3 + at * (width + 5) for at in range(panels)):
        names = w.choice([w.counting(), w.acronym, w.dates()])
        chart.shapes += [Shape(left, 0, 0.05, height), Shape(left, height, width, 0.05)]
        chart.shapes += [Shape(left, 0, width, height, False)] * is_framed
        chart.labels += [(left + width / 2, -0.4, Text(w.label(1, 3), "center", size))] * has_titles
        for at in range(steps + 1):
            value, share = f"{at * step:g}", at / steps
            if is_level:
                chart.labels.append(
                    (left + width * share, height + 1.2, Text(value, "center", size))
                )
                chart.shapes += [Shape(left + width * share, 0, 0.04, height)] * has_grid
            else:
                chart.labels.append(
                    (left - 0.4, height * (1 - share) + 0.3, Text(value, "right", size))
                )
                chart.shapes += [Shape(left, height * (1 - share), width, 0.04)] * has_grid
        for at in range(count):
            share, middle = w.uniform(0.1, 0.9), (at + 0.5) / count
            value, name = Text(f"{share * steps * step:.3g}", "center", size), names()[:7]
            if is_level:
                bar = Shape(
                    left, height * (middle - 0.3 / count), width * share, 0.6 * height / count
                )
                chart.labels.append((left - 0.3, height * middle + 0.3, Text(name, "right", size)))
                place = left + bar.width + 1, height * middle + 0.3
            else:
                x = left + width * middle
                bar = Shape(
                    x - 0.3 * width / count,
                    height * (1 - share),
                    0.6 * width / count,
                    height * share,
                )
                chart.labels.append((x, height + 1.2, Text(name, "center", size)))
                place = x, bar.y - 0.3
            chart.shapes += [bar] * (has_values or is_level or steps % 2)
            chart.labels += [(*place, value)] * has_values
            if not is_level and is_framed:
                chart.shapes += [Shape(place[0], 0, 0.04, height)] * has_grid
            for part in range(1, series * (has_values and not is_level)):  # of a stacked bar
                label = Text(f"{w.few(1, 60)}%", "center", size)
                chart.labels += [(place[0], bar.y + bar.height * part / series, label)] * (
                    share > 0.4
                )
        across = w.randint(1, 3)
        entries = w.few(0, 3 * across)
        if entries and w.maybe(0.4):
            depth = 1.1 * -(-entries // across) + 0.4
            chart.shapes.append(Shape(left - 0.4, height + 1.7, across * width / 3, depth, False))
        for at in range(entries):
            x, y = left + at % across * width / 3, height + 2.6 + at // across * 1.1
            chart.shapes.append(Shape(x, y - 0.6, 0.7, 0.6))
            chart.labels.append((x + 1, y, Text(w.label(1, 1), size=size)))
    return [chart, Text(f"Figure {w.few(1, 9)}: {w.label(3, 18)}", space=0.5)][: w.randint(1, 2)]


def diagram(w: Writer, room: float) -> list[Block]:
    across, down, has_boxes = w.randint(2, max(2, int(room / 9))), w.randint(2, 4), w.maybe(0.7)
    diagram, pitch = Drawing(4.5 * down, []), min(room / across, 11)
    for row in range(down):
        for column in (at for at in range(across) if w.maybe(0.75)):
            x, y = pitch * column, 4.5 * row
            if not has_boxes:
                x, y = x + w.uniform(-1, 2), y + w.uniform(0, 2)
            diagram.shapes += [Shape(x, y, pitch - 2, 3, False)] * has_boxes
            diagram.shapes += [Shape(x + pitch - 2, y + 1.5, 2, 0.05)] * w.maybe(0.5)
            diagram.shapes += [Shape(x + pitch / 2 - 1, y + 3, 0.05, 1.5)] * w.maybe(0.5)
            for line in range(w.randint(1, 2)):
                label = Text(w.label(1, 1), "center", 0.85)
                diagram.labels.append((x + pitch / 2 - 1, y + 1.3 + line, label))
    return [diagram]


def sketch(w: Writer, room: float) -> list[Block]:
    """A map, a circuit or a molecule: short labels among lines, some of them in runs."""
    sketch, size = Drawing(w.uniform(6, 22), []), w.choice([0.5, 0.7, 1])
    makers = [w.acronym, w.symbol, w.numbers(), w.codes(), w.labels(1), lambda: w.choice("NOHCS")]
    makers, has_runs = w.sample(makers, w.randint(1, 4)), w.maybe(0.5)
    width = room * w.uniform(0.4, 1) - 4
    for _ in range(w.randint(4, 30)):
        x, y, names = w.uniform(0, width), w.uniform(1, sketch.height), w.choice(makers)
        dx, dy = w.choice([(0, 1.3 * size), (0, 2.5 * size), (w.uniform(3, 5), 0)])
        for at in range(w.few(1, 8) if has_runs and w.maybe(0.4) else 1):
            place = x + at * dx, y + at * dy
            is_free = all(
                abs(place[0] - a) > 6 * size or abs(place[1] - b) > size
                for a, b, _ in sketch.labels
            )
            if is_free and place[0] < width and place[1] < sketch.height:
                sketch.labels.append(
                    (*place, Text(names()[:9] if not w.has_math else names(), size=size))
                )
                sketch.shapes += [Shape(place[0], place[1] + 0.2, w.uniform(1, 5), 0.04)] * w.maybe(
                    0.3
                )
        length = w.uniform(1, 9)
        line = w.choice([(length, 0.04, True), (0.04, length, True), (length, 3, False)])
        sketch.shapes += [Shape(x - 0.4, min(y, sketch.height - line[1]), *line)] * w.maybe(0.6)
    return [sketch]


def boxed_form(w: Writer, room: float) -> list[Block]:
    """Questions, with empty boxes beside or under them."""
    form, y, is_under = Drawing(0, []), 0.0, w.maybe(0.4)
    is_panelled = w.maybe(0.5)
    for number in range(1, w.randint(4, 11)):
        if w.maybe(0.3):
            form.shapes.append(Shape(0, y, room, 1.7, w.maybe(0.6)))
            form.labels.append((0.4, y + 1.2, Text(f"{number}", bold=True)))
            form.labels.append((2.2, y + 1.2, Text(w.label(2, 7), bold=True)))
            y += 2.3
        cuts = [
            0,
            *sorted(w.sample(range(12, int(room) - 8, 11), min(w.few(0, 2), int(room - 20) // 11))),
            room,
        ]
        height = 2.3 + 1.4 * is_under + w.choice([0, 0, 0, 3])
        form.shapes += [Shape(0, y - 0.3, room, height, w.maybe(0.8))] * is_panelled
        if w.maybe(0.2):  # a question with Yes and No
            form.labels.append((0.4, y + 1.1, Text(w.label(2, 5) + "?")))
            for x, answer in ((room - 11, "Yes"), (room - 6, "No")):
                form.labels.append((x, y + 1.1, Text(answer)))
                form.shapes.append(Shape(x + 2.2, y + 0.3, 1, 1, False))
            cuts = []
        for left, right in pairwise(cuts):
            label, is_tick = w.label(1, 2), w.maybe(0.25)
            start = left if is_under or is_tick else min(left + 0.55 * len(label) + 1, right - 3)
            box = Shape(start + 0.4, y + 1.4 * is_under, right - start - 1, 1.6, False)
            form.shapes.append(Shape(left + 0.4, y + 0.3, 1, 1, False) if is_tick else box)
            form.labels.append((left + 0.4 + 1.5 * is_tick, y + 1.1, Text(label)))
        y += height
    return [replace(form, height=y)]
