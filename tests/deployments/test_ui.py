"""Prefect's UI in headless Chromium, as a user works in it. SCREENSHOTS=folder keeps pictures."""

import re

import pandas as pd
import pytest

from tests.support.corpus import write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply


@pytest.mark.timeout(600)
def test_start_from_the_form_then_retry(tab, blocked, screenshot, site, tmp_path):
    workspace = tmp_path / "library"
    pdf = write_pdf(tmp_path / "paper.pdf", 10, 4, sparse=True)
    connection = site.home.start()

    def see(text):
        tab.get_by_text(text).first.wait_for()

    def submit(button, call):
        with tab.expect_response(lambda reply: call in reply.url) as sent:
            tab.get_by_role("button", name=button).click()
        assert sent.value.ok
        tab.goto("about:blank")  # drawn in software, a live page would slow the run

    tab.goto(connection.ui_url)
    tab.locator("input[type=password]").fill(connection.address.secret)
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="Deployments").first.wait_for()

    # The key is revoked when the last page is sent, and the page before it is refused by the model.
    site.replies[10, 3] = Reply(raw="")
    site.replies[10, 4] = Reply(status=401, message="Unauthorized")
    deployment = site.deployment("convert/on-demand")["id"]
    tab.goto(f"{connection.ui_url}/deployments/deployment/{deployment}/run")
    see("The folder or s3:// prefix for the results and checkpoints.")
    tab.get_by_label("workspace", exact=True).fill(str(workspace))
    tab.get_by_role("button", name="Add item").first.click()
    tab.locator("textarea").nth(1).fill(str(pdf))
    tab.get_by_label("Max Concurrent Requests").fill("1")
    screenshot("form")
    submit("Submit", "create_flow_run")

    query = {"flow_runs": {"name": {"any_": ["convert library"]}}}
    run = eventually(lambda: site.api("POST", "/flow_runs/filter", query), every=0.5)[0]["id"]
    failed = site.ended(run)
    assert failed["state_name"] == "Failed"
    assert "key" in failed["state"]["message"]
    assert "**Retry**" in site.artifacts(run)["markdown"]["data"]
    before = site.requests(10)
    assert before[1] == before[2] == 1

    del site.replies[10, 4]
    tab.goto(f"{connection.ui_url}/runs/flow-run/{run}")
    see("Failed")
    tab.get_by_role("button", name=re.compile("menu|actions", re.I)).first.click()
    screenshot("failed")
    tab.get_by_role("menuitem", name="Retry").click()
    submit("Retry", "set_state")
    assert site.ended(run, count=2)["state_name"] == "NeedsAttention"
    after = site.requests(10)
    assert (after[1], after[2], after[4]) == (1, 1, before[4] + 1)

    # The summary's link leads to the retry deployment, with its form filled in.
    del site.replies[10, 3]
    artifacts = site.api("POST", "/artifacts/filter", {"flow_runs": {"id": {"any_": [run]}}})
    [summary] = [a for a in artifacts if a["type"] == "markdown" and "Stopped" not in a["data"]]
    tab.goto(f"{connection.ui_url}/artifacts/artifact/{summary['id']}")
    link = tab.get_by_role("link", name="run retry/failed-pages").get_attribute("href")
    screenshot("summary")
    tab.goto(link)
    see("Redo suspect pages too.")
    screenshot("retry")
    submit("Submit", "create_flow_run")
    query = {"flow_runs": {"name": {"any_": ["retry library"]}}}
    retry = eventually(lambda: site.api("POST", "/flow_runs/filter", query), every=0.5)[0]["id"]
    assert site.ended(retry)["state_name"] == "Completed"
    assert site.requests(10) == after | {3: after[3] + 1}
    assert list(pd.read_parquet(workspace / "pages.parquet").status) == ["ok"] * 4
    assert not blocked
