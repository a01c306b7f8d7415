"""Headless Chromium, which can reach only loopback and local files."""

import os
import re
import shutil
from pathlib import Path

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
# A pattern is matched by the driver. A function would stall every request while the test sleeps.
OUTSIDE = re.compile(r"^(?!file:|data:|blob:|about:|https?://(127\.0\.0\.1|localhost)(:\d+)?/)")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@pytest.fixture
def browser():
    """One for each test: while Playwright's event loop runs, no async test can."""
    yield from launched()


def launched():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if not program:
        pytest.skip("no browser: install Chromium, such as with `apt install chromium`")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def blocked():
    """The addresses outside this machine that `tab` was asked for, and refused."""
    return []


@pytest.fixture
def tab(browser, blocked):
    """A Playwright page."""

    def refuse(route):
        blocked.append(route.request.url)
        route.abort()

    context = browser.new_context(viewport={"width": 1400, "height": 1000})
    context.set_default_timeout(90_000)
    context.route(OUTSIDE, refuse)
    return context.new_page()


@pytest.fixture
def screenshot(tab, tmp_path):
    """screenshot("name") saves the tab in the folder $SCREENSHOTS, or else the test's own."""
    folder = Path(os.environ.get("SCREENSHOTS") or tmp_path)
    return lambda name, **options: tab.screenshot(path=folder / f"{name}.png", **options)
