"""The timeline, the charts' geometry, and which pages and reasons are shown."""

import random
import subprocess
from dataclasses import replace

import pytest
from msgspec import structs

from pagemill.common import messages as wording
from pagemill.document import Block, Repair
from pagemill.report import charts
from pagemill.report.findings import find_pages
from pagemill.report.listing import MOST_LISTED, group_documents
from pagemill.report.prose import to_html
from pagemill.report.timeline import MOST_BINS, merge, read_timelines
from pagemill.workspace.runs import Sample
from tests.report.making import PATIENT, page, steady


def merged(*processes):
    return merge(1, sorted((s for own in processes for s in own), key=lambda s: s.time))


def found(workspace, **limits):
    return find_pages(
        workspace.store, workspace.ledger.entries.values(), replace(PATIENT, **limits)
    )


def test_processes_add_up_but_the_gauges_of_their_server_do_not():
    timeline = merged(steady(60), steady(60, process="b", rate=3, running=20))
    assert (timeline.pages, timeline.processes) == (480, 2)
    assert timeline.rate == pytest.approx([8] * 30)
    assert timeline.window == pytest.approx([60] * 30)
    assert timeline.running == pytest.approx([24] * 30)


def test_an_outage_that_two_processes_saw_is_one():
    timeline = merged(steady(100, down=range(20, 40)), steady(100, process="b", down=range(30, 50)))
    assert timeline.outages == [(20, 50)]
    assert (timeline.rate[17], timeline.running[17]) == (0, None)
    assert [chart.outages for chart in charts.charts_of(timeline)] == [[(20, 30)]] * 3


def test_a_long_run_is_cut_to_few_points_and_keeps_its_shortest_outage():
    timeline = merged(steady(60_000, down=[30_002]))
    assert len(timeline.rate) == MOST_BINS
    assert timeline.outages == [(30_002, 30_004)]
    assert charts.charts_of(timeline)[0].outages == [(50, 0.5)]


@pytest.mark.parametrize("seed", range(20))
def test_the_area_under_the_rate_is_the_pages_and_all_stays_in_the_frame(seed):
    chance, processes = random.Random(seed), []
    for name in "abc"[: chance.randint(1, 3)]:
        now, pages = chance.uniform(0, 500), 0
        processes.append([Sample(now, name)])
        for _ in range(chance.randint(1, 200)):
            now, pages = now + chance.choice([0, 0.01, 2, 90]), pages + chance.randint(0, 40)
            processes[-1].append(Sample(now, name, pages, window=chance.randint(0, 900)))
    timeline = merged(*processes)
    assert sum(timeline.rate) * timeline.seconds / len(timeline.rate) == pytest.approx(
        timeline.pages
    )
    for chart in charts.charts_of(timeline):
        assert 2 <= len(chart.y_ticks) <= 6 and len(chart.x_ticks) <= 7
        for line in chart.lines:
            places = line.path.replace("M", " ").replace(",", " ").split()
            assert all(0 <= float(place) <= 100 for place in places)


def test_only_what_was_measured_is_charted():
    cpu = merged([Sample(0, "a"), Sample(0.4, "a", pages=1)])
    assert [chart.title for chart in charts.charts_of(cpu)] == ["Pages a second"]
    no_metrics = merged([Sample(0, "a", window=8), Sample(9, "a", 4, window=8)])
    assert [chart.title for chart in charts.charts_of(no_metrics)] == ["Pages a second", "Window"]
    assert merged([Sample(0, "a")]) is None


def test_the_main_run_is_charted_however_many_follow_it(workspace):
    workspace.add("a.pdf", page())
    for run in range(1, 10):
        workspace.timeline(run, steady(10, rate=0 if run == 8 else 1))
    timelines = read_timelines(workspace.store, workspace.ledger.entries.values(), 9, PATIENT)
    assert [timeline.run for timeline in timelines] == [9, 7, 6, 1]


def test_one_in_a_million_shows_in_a_bar():
    *_, (name, left, width) = charts.shares({"done": 10**6, "empty": 0, "failed": 1})
    assert (name, left + width) == ("failed", pytest.approx(100)) and width > 0.9


def test_reasons_that_differ_in_a_figure_or_a_quotation_are_one(workspace):
    for number in range(30):
        workspace.fail(f"{number}.pdf", f"it has {60_000 + number:,} pages")
    workspace.add("a.pdf", page(), page(status="fallback", reason="it is not DocTags: 'x'"))
    workspace.add("b.pdf", *[page(status="fallback", reason="it is not DocTags: 'y'")] * 2)
    groups = group_documents(workspace.ledger.entries.values(), "failed", "partial")
    assert [(g.status, g.title, g.count, len(g.examples)) for g in groups] == [
        ("failed", "it has 60,000–60,029 pages", 30, MOST_LISTED),
        ("partial", "it is not DocTags", 2, 2),
    ]


def test_a_rare_reason_is_shown_among_a_common_one(workspace):
    for number in range(6):
        workspace.add(f"{number}.pdf", page(), *[page(status="suspect", reason="common")] * 9)
    workspace.add("rare.pdf", page(status="suspect", reason="rare"), page("", "blank"))
    findings = found(workspace)
    assert [(group.title, group.count) for group in findings.groups] == [
        ("common", 54),
        ("rare", 1),
    ]
    assert len(findings.flagged) == PATIENT.flagged
    assert "rare.pdf" in {shown_page.entry.name for shown_page in findings.flagged}
    assert [shown_page.page.status for shown_page in findings.sample] == ["ok"] * PATIENT.sample
    assert len({shown_page.entry.name for shown_page in findings.sample}) == PATIENT.sample


def test_only_a_few_documents_are_read_and_the_report_says_so(workspace, monkeypatch):
    for number in range(30):
        workspace.add(f"{number}.pdf", page(), page(status="suspect" if number % 2 else "ok"))
    read, names = workspace.store.read, []
    monkeypatch.setattr(workspace.store, "read", lambda name: names.append(name) or read(name))
    html = workspace.html(replace(PATIENT, documents_read=5, render_seconds=0))
    assert sum(name.startswith("state/pages/") for name in names) == 5 + PATIENT.sample
    assert "These counts cover 5 of the 15 flagged pages" in html


def test_a_page_has_the_text_of_its_markdown_file(workspace):
    header = [Block("paragraph", "Annual report", edge_y=0.03)]
    workspace.add("a.pdf", *(page(f"Body {n}", header=header, engine="text") for n in range(1, 13)))
    sample = found(workspace, sample=12).sample
    assert [shown_page.text for shown_page in sample] == [f"Body {n}" for n in range(1, 13)]


def test_tables_are_laid_out_and_formulas_and_unknown_tags_stay_as_written():
    html = to_html(
        "# Title\n\n\\(a_1 * b_2 * \\{c\\}\\) and List<T>\n\n"
        '<table><tr><td colspan="2">1 < 2 &amp; <x>'
    )
    assert "<p><strong>Title</strong></p>" in html
    assert "<code>\\(a_1 * b_2 * \\{c\\}\\)</code> and List&lt;T&gt;" in html
    assert '<td colspan="2">1 &lt; 2 &amp; &lt;x&gt;</td></tr></tbody></table>' in html


@pytest.mark.parametrize("word", ["my out", "it's $(echo x) `y`", "a\r\nb'\\", "café\udce9"])
def test_a_shell_reads_a_command_back_exactly(word):
    line = wording.command("printf", "%s", word)
    assert line.isprintable()
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert printed == word.encode(errors="surrogateescape")


def test_a_second_pass_of_a_run_counts_only_its_own_pages():
    """As for a portfolio's documents: it samples under a new name, and counts on."""
    first = [Sample(0, "a"), Sample(4, "a", pages=5)]
    timeline = merged(first, [Sample(4, "b", pages=5), Sample(6, "b", pages=6)])
    assert (timeline.pages, timeline.processes) == (6, 1)


def test_a_page_of_an_excerpt_is_placed_in_its_file(workspace):
    entry = workspace.add("a.pdf", page())
    result = structs.replace(entry.result, selection="1", file_pages=20)
    workspace.ledger.record(structs.replace(entry, result=result))
    assert "page 1 of 20" in workspace.html()


def test_a_long_repair_is_there_whole_with_its_lines(workspace):
    restored = "\n".join(f"Line {number} of the passage." for number in range(40))
    workspace.add("a.pdf", page(repairs=[Repair("", restored)]))
    html = workspace.html()
    assert restored in html and "\\n" not in html


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("Microsoft Windows هو نظام تشغيل", '<p dir="rtl">Microsoft'),
        ("שלום means peace", '<p dir="ltr">'),
        ("English comes first here.\n\n- PDF הוא פורמט", '<ul dir="rtl">'),
        ("\\(a + b = c d\\) هي معادلة", '<p dir="rtl">'),
        ("<table><tr><td>A b c d</td><td>PDF הוא פורמט</td></tr></table>", '<td dir="rtl">'),
    ],
)
def test_direction_follows_each_blocks_main_script(markdown, expected):
    assert expected in to_html(markdown)
