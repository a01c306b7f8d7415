"""The viewer in headless Chromium. No test here is async, so they can share one browser."""

import re

import pytest

from pagemill.cli.view import _redirecting_file
from tests.report.test_browser import MARKUP
from tests.support.browser import launched
from tests.viewer.conftest import ARABIC, LONG_NAME, RESTORED, TABLE

pytestmark = pytest.mark.slow

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=90_000)
DESKTOP, PHONE = {"width": 1400, "height": 800}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    yield from launched()


@pytest.fixture
def visit(tab, visitor):
    name, _, value = visitor.cookie.partition("=")
    tab.context.add_cookies([{"name": name, "value": value, "url": visitor.origin}])
    return lambda path: tab.goto(visitor.origin + visitor.root + path)


def share_of_picture(tab, selector):
    """Where an element lies on the picture, as x0, y0, x1, y1."""
    expect(tab.locator(".sheet img")).to_be_visible()
    picture, box = (tab.locator(each).bounding_box() for each in (".sheet img", selector))
    x, y = box["x"] - picture["x"], box["y"] - picture["y"]
    sides = (picture["width"], picture["height"]) * 2
    edges = (x, y, x + box["width"], y + box["height"])
    return pytest.approx([edge / side for edge, side in zip(edges, sides, strict=True)], abs=0.01)


def test_from_signing_in_to_a_lit_block(tab, visitor, path_of, screenshot, tmp_path, monkeypatch):
    requested, complaints = [], []
    tab.on("request", lambda request: requested.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error))
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path))
    with _redirecting_file(visitor.address) as file:
        tab.goto(file.as_uri(), wait_until="commit")
        tab.wait_for_url("**/documents")
    assert visitor.secret not in "".join([*requested, tab.evaluate("document.cookie")])

    rows = tab.locator("tbody tr")
    tab.get_by_role("link", name="Failed").click()
    expect(rows).to_contain_text(["the file is empty"])
    tab.get_by_role("link", name="All").click()
    tab.wait_for_url("**/documents")
    tab.get_by_label("Language").select_option(label="Arabic")
    expect(rows).to_have_text([re.compile("gone-arabic")])
    tab.get_by_label("Language").select_option(label="All languages")
    tab.get_by_role("searchbox").fill("etudes")
    tab.wait_for_url("**?q=etudes")
    expect(rows).to_have_count(1)
    rows.get_by_role("link", name="Études").click()
    tab.wait_for_url(f"**{path_of(0, 1)}")

    assert tab.locator("#text td").count() == 31 and tab.locator("td msup, mfrac").count() == 2
    tab.get_by_role("heading", name="Results").click()
    assert share_of_picture(tab, "rect.lit") == [0.1, 0.1, 0.6, 0.18]
    picture, text = (tab.locator(part).bounding_box() for part in (".sheet", "#text"))
    assert picture["x"] + picture["width"] < text["x"]
    tab.click("rect[data-block=b2]")
    expect(tab.locator("#text .lit")).to_have_id("b2")
    screenshot("viewer-desktop")

    tab.keyboard.press("s")
    tab.reload()  # as a bookmark does
    assert tab.url.endswith("?view=source#b2") and tab.inner_text("#source .lit") == TABLE
    expect(tab.locator("#text")).to_be_hidden()
    for _ in range(4):
        tab.get_by_role("button", name="Zoom in").click()
    expect(tab.locator(".sheet img")).to_have_js_property("naturalHeight", 2600)
    assert tab.locator(".sheet").bounding_box()["width"] > 2.4 * picture["width"]
    assert share_of_picture(tab, "rect.lit") == [0.1, 0.2, 0.6, 0.28]

    tab.keyboard.press("ArrowRight")
    tab.wait_for_url(f"**{path_of(0, 2)}?view=source")
    tab.keyboard.press("/")
    tab.wait_for_url("**/documents?q=etudes")
    assert complaints == []


def test_repairs_doubts_and_differences_by_keyboard(tab, visit, path_of):
    def press(key, leads_to):
        tab.keyboard.press(key)
        tab.wait_for_url(f"**{leads_to}")

    visit(path_of(0, 1))
    press("r", path_of(0, 2))
    assert tab.locator("#text ins").count() == 1
    assert tab.get_attribute("#b2 ins", "title") == "The model wrote: 17"
    assert share_of_picture(tab, "rect.repaired") == [0.1, 0.2, 0.6, 0.28]
    press("j", "#b1")
    press("j", "#b2")
    press("k", "#b1")
    tab.click(".remark a")
    expect(tab.locator("#text .lit")).to_have_id("b2")

    tab.keyboard.press("g")
    tab.keyboard.type("3")
    press("Enter", path_of(0, 3))
    assert share_of_picture(tab, "rect") == [0.1, 0.4, 0.18, 0.9]  # turned with its page

    press("f", path_of(0, 4))
    assert tab.inner_text("#b1 mark") == "480" and tab.locator("#text .doubted").count() == 2
    assert share_of_picture(tab, "rect.doubt") == [0.2, 0.21, 0.3, 0.25]
    press("d", "?view=differences")
    assert tab.locator("#differences del").all_inner_texts() == ["large", "486"]
    assert tab.locator("#differences ins").all_inner_texts() == ["small", "480"]
    press("f", f"{path_of(1, 2)}?view=differences")
    expect(tab.locator("#text")).to_be_visible()  # this page has one reading


def test_on_a_phone_in_the_dark(tab, visit, path_of, screenshot):
    visit(path_of(0, 1))
    ground = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(ground)
    tab.emulate_media(color_scheme="dark")
    tab.set_viewport_size({"width": 360, "height": 740})
    assert tab.evaluate(ground) != light
    picture, text = (tab.locator(part).bounding_box() for part in (".canvas", "#text"))
    assert picture["y"] + picture["height"] < text["y"] and picture["width"] == 360
    assert tab.evaluate("document.querySelector('.scroller').scrollWidth") <= 360
    expect(tab.get_by_role("link", name="Next flagged page")).to_be_in_viewport(ratio=1)
    screenshot("viewer-phone")

    visit(path_of(1, 1))
    expect(tab.locator(".absent")).to_contain_text("Missing: there is no such file")
    expect(tab.locator("#b1")).to_have_text(ARABIC)
    expect(tab.locator("#b1")).to_have_css("direction", "rtl")
    visit("/documents")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_doubt_or_a_repair_is_in_view_on_arrival(tab, visit, path_of, screenshot, size):
    tab.set_viewport_size(size)
    visit(path_of(-2, 1))
    tab.keyboard.press("f")
    for part in ("#text mark", "rect.doubted", ".remark.suspect"):
        expect(tab.locator(part)).to_be_in_viewport(ratio=0.95)
    screenshot(f"viewer-doubt-{size['width']}")
    visit(path_of(-2, 1))
    tab.keyboard.press("r")
    for part in ("#text ins", "rect.repaired"):
        expect(tab.locator(part).first).to_be_in_viewport(ratio=0.95)


def test_the_flagged_pages_are_counted_and_have_an_end(tab, visit, path_of):
    button = tab.get_by_role("link", name="Next flagged page")
    visit(path_of(1, 2))
    expect(button).to_contain_text("2 of 9")
    visit(path_of(-1, 1))
    expect(button).to_contain_text("9 of 9")
    expect(button).to_be_disabled()
    visit(path_of(-1, 2))  # past them all
    button.click()
    expect(button).to_contain_text("1 of 9")


def test_a_long_repair_is_whole_on_request_and_each_block_has_its_direction(
    tab, visit, path_of, screenshot
):
    visit(path_of(-1, 1))
    remark = tab.locator(".remark.repaired")
    assert "\\n" not in remark.text_content() and "Line 10 " not in remark.inner_text()
    remark.get_by_text("Show all").click()
    assert RESTORED in remark.inner_text()
    remark.get_by_role("link").click()
    expect(tab.locator("#text .lit ins").first).to_be_in_viewport()
    screenshot("viewer-repair")

    for part, direction in (("#b1 p", "rtl"), ("#b2 p", "ltr"), ("#source [data-block=b1]", "rtl")):
        expect(tab.locator(part)).to_have_css("direction", direction)


def test_a_long_name_is_whole_on_a_phone(tab, visit, path_of, screenshot):
    tab.set_viewport_size(PHONE)
    for path in (path_of(-1, 2), "/documents?q=quarterly"):
        visit(path)
        name = tab.locator(".file", has_text=LONG_NAME)
        expect(name).to_be_in_viewport(ratio=0.99)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    screenshot("viewer-list-phone")


def test_every_way_back_keeps_the_search(tab, visit, path_of):
    visit("/documents?q=broken&status=failed")
    for path in (path_of(2), path_of(0, 99)):  # a document without pages, and an error
        visit(path)
        tab.get_by_role("link", name="All documents").click()
        expect(tab.get_by_role("searchbox")).to_have_value("broken")
        assert tab.url.endswith("?q=broken&status=failed")


def test_the_arrow_keys_turn_a_zoomed_page_and_pan_it_with_shift(tab, visit, path_of):
    visit(path_of(0, 1))
    tab.dblclick(".sheet.loaded")
    before = tab.locator(".canvas").evaluate("canvas => canvas.scrollLeft")
    tab.keyboard.press("Shift+ArrowRight")
    assert tab.locator(".canvas").evaluate("canvas => canvas.scrollLeft") > before
    tab.keyboard.press("ArrowRight")
    tab.wait_for_url(f"**{path_of(0, 2)}")
    tab.get_by_text("Source", exact=True).click()
    tab.keyboard.press("ArrowLeft")
    tab.wait_for_url(f"**{path_of(0, 1)}?view=source")


def test_the_cookie_goes_to_no_other_server_and_bookmarks_outlast_it(tab, visitor, path_of):
    tab.goto(visitor.address)
    tab.wait_for_url("**/documents")
    assert len(tab.context.cookies(tab.url)) == 1
    for path in ("/", "/documents", path_of(0, 1)):  # a cookie knows no port
        assert tab.context.cookies(f"http://127.0.0.1:{visitor.port + 1}{path}") == []
    tab.goto(f"{visitor.origin}/of-an-earlier-start{path_of(0, 1)}?view=source#b2")
    expect(tab.locator("#source .lit")).to_have_text(TABLE)

    tab.evaluate("localStorage.root = '/of-an-earlier-start'")  # as before the next sign-in
    tab.context.clear_cookies()
    tab.goto(f"{visitor.origin}/of-an-earlier-start/documents")
    assert "not signed in" in tab.inner_text("main")


def test_names_and_text_stay_text_even_without_the_policy(browser, tab, visit, visitor, path_of):
    # The policy holds by itself, should markup ever get through.
    visit("/documents")
    with tab.expect_console_message(lambda message: "Content Security Policy" in message.text):
        tab.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", MARKUP[1])
    assert tab.title() != "ran"

    bare = browser.new_context(bypass_csp=True, storage_state=tab.context.storage_state())
    tab, requested = bare.new_page(), set()
    tab.set_default_timeout(90_000)
    tab.on("request", lambda request: requested.add(request.url.partition("?")[0]))
    active = "body :is(script, img[src], iframe, style, meta, [onload], [onclick], [background])"
    elsewhere = "a[href]:not([href^='#'], [href*='/documents'])"
    paths = [path_of(3 + number, 1) for number in range(len(MARKUP))]
    for markup, path in zip(MARKUP, paths, strict=True):
        tab.goto(visitor.origin + visitor.root + path)
        assert tab.locator(f"{active}, {elsewhere}").count() == 0
        assert tab.text_content("h1") == markup and markup in tab.text_content("#source")
    tab.goto(f"{visitor.origin}{visitor.root}/documents?q=%22%3E%3Csvg")
    assert tab.locator("tbody .name").all_text_contents() == [MARKUP[2]]
    assert tab.locator(f"{active}, {elsewhere}").count() == 0
    expected = {"/documents", *paths, *(f"{path}/picture" for path in paths)}
    asked = {
        address.removeprefix(visitor.origin).removeprefix(visitor.root) for address in requested
    }
    assert {path for path in asked if not path.startswith("/static/")} <= expected


def test_each_doubt_is_listed_and_leads_to_its_box_and_readings_stand_side_by_side(
    tab, visit, path_of
):
    visit(path_of(0, 4))
    tab.wait_for_load_state("networkidle")
    doubts = tab.locator(".remark.suspect a")
    assert doubts.count() == 2
    doubts.filter(has_text="A doubt").click()
    assert share_of_picture(tab, "rect.doubt.lit") == [0.2, 0.21, 0.3, 0.25]
    tab.keyboard.press("c")
    kept, other = (each.bounding_box() for each in tab.locator("#readings article").all())
    assert kept["y"] == other["y"] and kept["x"] + kept["width"] <= other["x"]
    assert "486 tonnes" in tab.locator("#readings article").last.inner_text()
