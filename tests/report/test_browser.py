"""The report in headless Chromium."""

import re
import shlex

import pytest

from tests.report.making import PATIENT, Workspace, page, steady
from tests.support.corpus import write_pdf

pytestmark = pytest.mark.slow

MARKUP = [
    "<script>document.title = 'ran'</script>",
    "</pre></div></article><img src=x.png onerror=\"document.title = 'ran'\">",
    '"><svg onload="document.title = \'ran\'"><iframe src=x.html></iframe>',
    "![figure](x.png) [link](javascript:document.title='ran') <a href=x.html>link</a>",
    "<style>body { display: none }</style><meta http-equiv=refresh content='0;url=x.html'>",
    "<table background=x.png><tr><td onclick=x()>{{ 7 * 7 }}<td><table><b><!-- open",
]


def visit(tab, html, tmp_path):
    """Gives all that the page asks for or complains of."""
    events = []
    path = tmp_path / "report.html"
    path.write_text(html, encoding="utf-8")
    tab.on("console", lambda message: events.append(message.text))
    tab.on("request", lambda request: events.append(request.url))
    tab.goto(path.as_uri())
    return [e for e in events if e != path.as_uri() and not e.startswith("data:")]


def test_an_operator_finds_the_trouble_on_a_desktop_and_a_phone(tab, screenshot, tmp_path):
    workspace = Workspace(tmp_path / "my out")
    table = f"**Prices**\n\n<table><tr>{'<td>1,234,567</td>' * 30}</tr></table>"
    doubted = page(table, "suspect", 'the answer omits text: "a line"')
    workspace.add(write_pdf(tmp_path / f"{'long' * 50}.pdf", 1, 2), page("Fine."), doubted)
    workspace.fail("bad.pdf", "the file is empty")
    workspace.timeline(1, steady(600, down=range(120, 180)))
    workspace.timeline(2, steady(10))
    assert visit(tab, workspace.html(PATIENT), tmp_path) == []

    verdict = "Finished. 1 of 2 documents is done. 1 document needs attention. 1 page is flagged."
    assert tab.inner_text(".verdict") == verdict
    assert tab.locator("#pages li").all_inner_texts() == ["1 ok", "1 suspect"]
    commands = tab.locator(".commands code").all_inner_texts()
    retry = ["pagemill", "retry", workspace.store.url]
    assert list(map(shlex.split, commands)) == [retry, [*retry, "--suspect"]]

    assert tab.get_by_role("img", name="over time").count() == 3  # the lesser run is folded
    plot = tab.locator("[open] .plot").last
    plot.scroll_into_view_if_needed()
    left, width = plot.evaluate("plot => [plot.getBoundingClientRect().x, plot.clientWidth]")
    outage = plot.locator(".outage").bounding_box()
    assert round((outage["x"] - left) / width, 2) == 0.2
    assert round(outage["width"] / width, 2) == 0.1
    plot.locator(".readouts rect").nth(60).hover()
    assert plot.locator(".readouts text:visible").text_content().endswith("24 running · 2 waiting")

    tab.click("#doubted summary")
    tab.click("#doubted a")
    card = tab.locator(".page:target")
    assert card.locator("img").evaluate("image => image.naturalHeight") == 1100
    picture, text = (card.locator(part).bounding_box() for part in ("img", ".prose"))
    assert picture["x"] + picture["width"] < text["x"]
    assert card.locator("td").count() == 30 and card.locator(".source").is_hidden()
    card.get_by_label("Markdown source").check()
    assert card.locator(".source").inner_text() == table and card.locator(".prose").is_hidden()
    card.get_by_label("Markdown source").uncheck()
    screenshot("report-desktop", full_page=True)

    ground = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(ground)
    tab.emulate_media(color_scheme="dark")
    tab.set_viewport_size({"width": 360, "height": 740})
    assert tab.evaluate(ground) != light
    assert tab.evaluate("document.documentElement.scrollWidth") == 360
    picture, text = (card.locator(part).bounding_box() for part in ("img", ".prose"))
    assert picture["y"] + picture["height"] < text["y"] and picture["width"] > 280
    screenshot("report-phone", full_page=True)


def test_names_and_text_stay_text_even_without_the_policy(tab, tmp_path):
    workspace = Workspace(tmp_path / "<img src=x.png>")
    for markup in MARKUP:
        workspace.add(markup, page(markup, "suspect", markup) | {"label": markup})
        workspace.fail(f"\u202e{markup}", markup)
    html = workspace.html(error=MARKUP[1])
    bare, policies = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", html)
    assert policies == 1
    assert visit(tab, bare, tmp_path) == []
    assert tab.title() == "<img src=x.png> · Pagemill report"
    active = "script, img, iframe, body style, body meta, [onload], [onclick], [background]"
    assert tab.locator(f"{active}, a:not([href^='#'], [href^='markdown/'])").count() == 0
    assert tab.locator("section > .page .head .name").all_inner_texts() == MARKUP
    assert tab.locator(".source").all_text_contents() == MARKUP
    assert tab.locator(".prose").all_inner_texts()[:5] == MARKUP[:5]
    assert "\u202e" not in html and "\\u202e" in html

    # And the policy holds by itself, should markup ever get through.
    leaky = html.replace("<main>", f"<main>{MARKUP[0]}<img src=x.png>")
    complaints = [e for e in visit(tab, leaky, tmp_path) if "Content Security Policy" in e]
    assert len(complaints) == 2 and tab.title() != "ran"
