"""The report's list of documents, and its links to their Markdown."""

import html
import re
from dataclasses import replace as changed
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from msgspec.structs import replace

from pagemill.report.listing import workspace_address
from pagemill.settings import Settings
from pagemill.sources.skipped import Skipped, write_skipped
from pagemill.workspace.store import Store
from tests.report.making import NO_PICTURES, page


def listed(report):
    return report[report.index('id="listed"') :].partition("</section>")[0]


def test_problems_come_first_and_the_rest_is_left_to_the_viewer(workspace):
    workspace.add("good.pdf", page())
    workspace.add("doubted.pdf", page(status="suspect"))
    workspace.add("partial.pdf", page(), page(status="failed"))
    workspace.fail("bad.pdf", "the file is empty")
    section = listed(workspace.html(changed(NO_PICTURES, listed=3)))
    assert re.findall(r"\w+\.pdf", section) == ["bad.pdf", "partial.pdf", "doubted.pdf"]
    assert section.count("<a ") == 2 and "3 of 4" in section
    assert f"pagemill view {workspace.store.url}" in section


@pytest.mark.parametrize("output", [None, "else where/#1/report.html"])
def test_a_link_leads_to_the_file_whatever_its_name(workspace, tmp_path, output):
    markdown = "markdown/a b/50% #1?\"&amp;'é\\xe9:.md"
    workspace.ledger.record(replace(workspace.add("odd.pdf", page()), markdown=markdown))
    output = output and tmp_path / output
    [link] = re.findall(r'href="([^"]*)"', listed(workspace.html(output=output)))
    report = output or workspace.store.local / "report.html"
    target = urlsplit(urljoin(report.as_uri(), html.unescape(link)))
    assert Path(unquote(target.path)) == workspace.store.local / markdown


def test_a_local_report_of_a_bucket_links_its_objects(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    store, output = Store("s3://bucket/my out#1", Settings()), Path("report.html")
    own = Settings(workspace_endpoint_url="http://127.0.0.1:9000/")
    assert workspace_address(store, own, None) == ""
    assert workspace_address(store, own, output) == "http://127.0.0.1:9000/bucket/my%20out%231/"
    on_aws = workspace_address(store, Settings(), output)
    assert on_aws == "https://bucket.s3.amazonaws.com/my%20out%231/"


def test_what_was_passed_over_is_named(workspace):
    assert "Passed over" not in workspace.html()
    attached = [
        Skipped(f"a.pdf::<b>{n}.xlsx", f"/a.pdf::{n}", ".xlsx", "attachment") for n in range(23)
    ]
    write_skipped(workspace.store, [*attached, Skipped("notes", "/notes")], set())
    report = workspace.html()
    assert "24 other items were passed over" in report
    assert "a.pdf::&lt;b&gt;0.xlsx" in report and ">notes<" in report
    assert "attachments (.xlsx)" in report and "and 3 more, in skipped.parquet" in report
