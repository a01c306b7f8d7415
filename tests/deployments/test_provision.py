"""What `serve` sets up, and what it leaves alone when it starts again."""

import subprocess
import sys
from pathlib import Path

import pytest
from prefect.client.orchestration import get_client

from pagemill.cli.main import run as pagemill
from pagemill.deployments.automations import ensure_alerts
from pagemill.deployments.inbox import describe_schedules
from pagemill.deployments.provision import INBOX, provision_conversions
from pagemill.errors import UsageError
from pagemill.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture
def serve(site):
    """Sets up as the command does, and gives what it says."""

    async def serve(inbox=None, workspace=None, cron=None, alert_block=None, **settings):
        said = []
        with site.home.start().in_use():
            async with get_client() as client:
                given = Settings(**settings)
                pool = await provision_conversions(
                    client, given, workspace, inbox, cron, said.append
                )
                if alert_block:
                    await ensure_alerts(client, alert_block)
                scheduled = await client.read_deployment_by_name(INBOX.full_name)
        return "\n".join([*said, *describe_schedules(scheduled, "PAGE"), f"Pool {pool}."])

    yield serve
    site.clear()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--inbox", "in"], "--workspace"),
        (["--cron", "0 2 * * *"], "--inbox"),
        (["--inbox", "in", "--workspace", "out", "--cron", "nightly"], "is not a schedule"),
        (["--inbox", "in", "--workspace", "out", "--cron", ""], "is not a schedule"),
    ],
)
def test_wrong_usage_starts_nothing(own_home, monkeypatch, capsys, flags, complaint):
    monkeypatch.setenv("PAGEMILL_HOME", str(own_home.path))
    assert pagemill(["serve", *flags]) == 2
    assert complaint in capsys.readouterr().err
    assert own_home.pid is None


async def test_prefect_deploy_makes_what_a_bare_serve_does(site, serve):
    def essence(deployment):
        fields = "description entrypoint work_pool_name work_queue_name concurrency_options"
        limit = deployment["global_concurrency_limit"]
        return (
            {field: deployment[field] for field in fields.split()},
            sorted(deployment["tags"]),
            limit and limit["limit"],
            deployment["pull_steps"] or [],
            deployment["parameters"],
            deployment["parameter_openapi_schema"],
        )

    subprocess.run(
        [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"],
        env=site.home.environment | site.home.start().access,
        cwd=Path(__file__).parents[2],
        check=True,
    )
    deployed = [essence(site.deployment(name)) for name in site.names]
    site.clear()
    assert (await serve()).startswith("No schedule is set.")
    assert [essence(site.deployment(name)) for name in site.names] == deployed


async def test_serving_again_changes_only_what_the_flags_name(site, serve):
    def settings(name):
        return site.deployment(name)["parameters"]["settings"]

    flags = {"inbox": "/in", "workspace": "/out"}
    first = {"server": ["http://a/v1"], "password_block": "p", "gpu_tag": site.gpu_tag}
    said = await serve(**flags, **first, gpu_limit=40, alert_block="custom-webhook/operator")
    assert said.startswith("New files in /in go to /out, on the schedule '*/5 * * * *'")
    assert settings("convert/inbox") == settings("convert/on-demand") == first

    inbox = site.deployment("convert/inbox")
    path = f"/deployments/{inbox['id']}"
    edited = inbox["parameters"] | {"settings": first | {"route": "hybrid", "workers": 3}}
    site.api("PATCH", path, {"parameters": edited, "description": "Ours"})
    overrides = {"settings": {"server": ["http://c/v1"], "model": None, "max_pages": 9}}
    schedule = {"schedule": {"cron": "0 3 * * *"}, "active": False, "parameters": overrides}
    site.api("PATCH", f"{path}/schedules/{inbox['schedules'][0]['id']}", schedule)
    site.api("PATCH", f"/v2/concurrency_limits/tag:{site.gpu_tag}", {"limit": 33})
    before = site.deployment("convert/inbox")

    said = await serve(engine="cpu")
    assert "convert/inbox is left as it is" in said
    assert "convert/on-demand changes engine to cpu." in said
    assert "The schedule '0 3 * * *' (UTC) for /in stays switched off." in said
    for field in ("parameters", "schedules", "description"):
        assert site.deployment("convert/inbox")[field] == before[field]

    site.api("POST", f"{path}/pause_deployment")
    said = await serve(**flags, server=["http://b/v1"], route="all")
    changes = "route from hybrid to its default; server from http://a/v1 to http://b/v1"
    assert f"convert/inbox changes {changes}." in said
    kept = "workspace /out; pdfs /in; gpu_tag deployed; password_block p; workers 3"
    assert f"convert/inbox keeps {kept}." in said
    assert "convert/inbox removes from the schedule '0 3 * * *' (UTC) what the flags name." in said
    assert settings("convert/inbox") == first | {"server": ["http://b/v1"], "workers": 3}
    [schedule] = site.deployment("convert/inbox")["schedules"]
    assert schedule["schedule"]["cron"] == "0 3 * * *"
    assert schedule["parameters"] == {"settings": {"model": None, "max_pages": 9}}

    said = await serve(**flags, cron="0 4 * * *", alert_block="custom-webhook/operator")
    assert "convert/inbox changes the schedule from '0 3 * * *' (UTC) to '0 4 * * *'." in said
    inbox = site.deployment("convert/inbox")
    [schedule] = inbox["schedules"]
    assert schedule["schedule"]["cron"] == "0 4 * * *"
    assert (inbox["paused"], schedule["active"]) == (True, False)

    site.api("DELETE", f"{path}/schedules/{schedule['id']}")
    assert "No schedule is set." in await serve(**flags)
    assert site.limit()["limit"] == 33
    names = [each["name"] for each in site.api("POST", "/automations/filter")]
    assert sum(name.startswith("Pagemill") for name in names) == 4


async def test_a_pool_is_kept_and_flags_that_do_not_fit_change_nothing(site, serve):
    await serve(work_pool="kept")
    assert (await serve()).endswith("Pool kept.")
    with pytest.raises(UsageError, match=r"convert/on-demand keeps the settings.*a budget"):
        await serve(max_pages=5)
    deployment = site.deployment("convert/on-demand")
    assert deployment["work_pool_name"] == "kept"
    assert deployment["parameters"]["settings"] == {"work_pool": "kept"}
    site.api("DELETE", f"/deployments/{site.deployment('batch/kept')['id']}")


@pytest.mark.parametrize("block", ["secret/model-key", "slack-webhook/none", "operator"])
async def test_alerts_need_a_notification_block(site, block):
    with site.home.start().in_use(), pytest.raises(UsageError, match="no notification block"):
        async with get_client() as client:
            await ensure_alerts(client, block)


async def test_the_same_flags_again_undo_no_edit_in_the_ui(site, serve):
    flags = {"inbox": "/in", "workspace": "/out", "cron": "0 2 * * *", "workers": 3}
    flags |= {"gpu_tag": site.gpu_tag, "gpu_limit": 40, "alert_block": "custom-webhook/operator"}
    await serve(**flags)
    inbox = site.deployment("convert/inbox")
    path = f"/deployments/{inbox['id']}"
    edited = {"workspace": "/there", "pdfs": ["/here"], "settings": {"workers": 5}}
    site.api("PATCH", path, {"parameters": edited})
    schedule = {"schedule": {"cron": "0 3 * * *"}, "parameters": {"settings": {"workers": 7}}}
    site.api("PATCH", f"{path}/schedules/{inbox['schedules'][0]['id']}", schedule)
    site.api("PATCH", f"/v2/concurrency_limits/tag:{site.gpu_tag}", {"limit": 33})
    [alerts] = [a for a in site.api("POST", "/automations/filter") if "new problem" in a["name"]]
    alerts["actions"][0]["subject"] = "Ours"
    rule = {field: alerts[field] for field in ("name", "trigger", "actions")}
    site.api("PUT", f"/automations/{alerts['id']}", rule)
    before = site.deployment("convert/inbox")

    await serve()
    assert "New files in /here go to /there, on the schedule '0 3 * * *'" in await serve(**flags)
    for field in ("parameters", "schedules"):
        assert site.deployment("convert/inbox")[field] == before[field]
    assert site.limit()["limit"] == 33
    assert site.api("GET", f"/automations/{alerts['id']}")["actions"][0]["subject"] == "Ours"

    said = await serve(**flags | {"cron": "0 4 * * *", "workers": 4, "gpu_limit": 41})
    assert "convert/inbox changes workers from 5 to 4." in said
    assert "New files in /here go to /there, on the schedule '0 4 * * *'" in said
    assert site.limit()["limit"] == 41


async def test_serve_touches_only_its_own_schedule_also_in_an_older_inbox(site, serve):
    theirs = {"workspace": "/theirs", "pdfs": ["/other"], "settings": {"workers": 7}}
    older = {
        "name": "inbox",
        "flow_id": site.api("POST", "/flows/", {"name": "convert"})["id"],
        "parameters": {"workspace": "/out", "pdfs": ["/in"]},
        "concurrency_limit": 1,
        "concurrency_options": {"collision_strategy": "CANCEL_NEW"},
    }
    path = f"/deployments/{site.api('POST', '/deployments/', older)['id']}/schedules"
    [second] = site.api("POST", path, [{"schedule": {"cron": "0 2 * * *"}, "parameters": theirs}])
    site.api("POST", path, [{"schedule": {"cron": "0 2 * * *"}}])

    for folder, cron in ("/in", "0 3 * * *"), ("/new", "0 4 * * *"):
        said = await serve(inbox=folder, workspace=f"{folder}-out", cron=cron, workers=3)
        assert f"New files in {folder} go to {folder}-out, on the schedule '{cron}'" in said
        inbox = site.deployment("convert/inbox")
        assert len(inbox["schedules"]) == 2
        assert second in inbox["schedules"]
    assert inbox["global_concurrency_limit"] is None
