"""`pagemill doctor` finds each problem, and gives its cure."""

import pytest

from pagemill.cli.doctor import judge_vllm
from pagemill.serving.launcher import program
from tests.support.command import pagemill
from tests.support.simulator import MODEL, Simulator

TORCH = """
from types import SimpleNamespace as Thing
card = Thing(name="Test card", total_memory=24 << 30)
cuda = Thing(device_count=lambda: 2, get_device_properties=lambda _: card)
"""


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
async def test_vllms_own_python_is_asked(fake, tmp_path, monkeypatch, torch, ray, sound, expected):
    files = {
        "torch.py": torch,
        "vllm/__init__.py": "raise SystemExit('importing vLLM is slow')",
        "vllm/engine/arg_utils.py": '"--max-model-len"',
        "vllm-0.35.0.dist-info/METADATA": "Name: vllm\nVersion: 0.35.0\n",
        f"ray-{ray}.dist-info/METADATA": f"Name: ray\nVersion: {ray}\n",
    }
    for name, text in files.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    findings = list(judge_vllm("vllm", await program.inspect([fake().command], gpus=True)))
    assert expected in str(findings)
    assert any(finding.problem for finding in findings) != sound
