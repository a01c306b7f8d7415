"""`pagemill doctor` finds each problem, and gives its cure."""

import pytest

from pagemill.cli.doctor import local_vllm, reading
from pagemill.settings import Settings
from tests.support.command import pagemill
from tests.support.fake_gpus import H100, TORCH
from tests.support.simulator import MODEL, Simulator


def test_a_sound_set_up_is_described(pagemill_home, tmp_path):
    api = pagemill_home.api
    flow = api("POST", "/flows/", {"name": "holder"})
    run = api("POST", "/flow_runs/", {"flow_id": flow["id"], "name": "busy-run"})
    task = api(
        "POST", "/task_runs/", {"flow_run_id": run["id"], "task_key": "a", "dynamic_key": "0"}
    )
    api("POST", "/v2/concurrency_limits/", {"name": "tag:held", "limit": 9})
    lease = {"names": ["tag:held"], "slots": 4, "holder": {"type": "task_run", "id": task["id"]}}
    api("POST", "/v2/concurrency_limits/increment-with-lease", lease)
    with Simulator(api_key="hush-hush") as server:
        key = ["--server", server.url, "--api-key", "hush-hush", "--gpu-tag", "held"]
        output = pagemill(pagemill_home, "doctor", tmp_path / "new/workspace", *key)
    for part in ("own server answers", f"serves {MODEL}", "profile olmocr-2", "can be made"):
        assert part in output
    assert "is 9, with 4 slots in use" in output
    assert "held by flow run busy-run" in output
    assert output.endswith("No problems found.\n")
    assert "hush-hush" not in output
    assert not (tmp_path / "new").exists()


def test_every_problem_is_found_in_one_go(pagemill_home, tmp_path):
    pagemill_home.api("POST", "/v2/concurrency_limits/", {"name": "tag:doctor", "limit": 0})
    (tmp_path / "file").touch()
    with Simulator(api_key="right") as locked, Simulator() as other, Simulator() as down:
        down.go_down(300)
        servers = [part for each in (locked, other, down) for part in ("--server", each.url)]
        options = ["--model", "absent", "--gpu-tag", "doctor", *servers]
        output = pagemill(pagemill_home, "doctor", tmp_path / "file/ws", *options, expect=1)
    for cure in ("--gpu-limit", "--api-key", "does not serve absent", "Start the server"):
        assert cure in output
    assert "PROBLEM  Workspace" in output
    assert output.endswith("5 problems found.\n")


@pytest.mark.parametrize(
    ("torch", "ray", "sound", "expected"),
    [
        (TORCH, "2.43.0", True, "GPU 1: Test card, 24 GB"),
        (TORCH, "2.42.1", False, "Upgrade it to 2.43"),
        (TORCH.replace(": 2", ": 0"), "2.43.0", False, "sees no GPU"),
        ("raise OSError('libcudart is missing')", "2.43.0", False, "libcudart is missing"),
    ],
    ids=["sound", "faulty-ray", "no-gpu", "broken-torch"],
)
async def test_vllms_own_python_is_asked(fake, machine, site, home, torch, ray, sound, expected):
    machine(H100)
    site(torch=torch, ray=ray)
    findings = [each async for each in local_vllm(Settings(vllm_command=fake().command))]
    assert expected in str(findings)
    assert any(finding.problem for finding in findings) != sound


def test_read_sends_test_pages_through_a_launched_model(pagemill_home, fake):
    vllm = fake(lives=[{"answer": reading.TEXT}])
    output = pagemill(
        pagemill_home, "doctor", "--read", "--vllm-command", vllm.command, "--max-pages", 3
    )
    assert "vLLM is ready" in output
    assert "3 of 3 test pages came back right" in output
    assert "output tokens a second" in output


async def test_read_finds_a_model_that_misreads():
    with Simulator(script=lambda *_: reading.TEXT.replace("the", "some other")) as server:
        settings = Settings(server=server.url, max_pages=2, processes=1)
        verdict, _ = [finding async for finding in reading.check(settings, None)]
    assert verdict.problem
    assert "0 of 2 test pages" in verdict.text


def test_markup_is_no_misreading_but_a_wrong_number_is():
    assert reading.compare("# Page\n" + reading.TEXT.replace("harbour", "**Harbour**")) == ""
    assert "126" in reading.compare(reading.TEXT.replace("126", "128"))


@pytest.mark.parametrize("host", ["api.prefect.cloud", "prefect.cloud.example.org"])
def test_prefect_clouds_rate_limits_are_told_of(host):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from pagemill.orchestration.cloud import cloud_notice

    with temporary_settings({PREFECT_API_URL: f"https://{host}/api/accounts/a/workspaces/w"}):
        assert bool(cloud_notice()) == (host == "api.prefect.cloud")
