"""What would fail on a GPU machine is found before any download, and every idle GPU is used."""

import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from pagemill.cli.doctor import local_vllm
from pagemill.config.ocr_languages import PACKS
from pagemill.engines.vlm.profiles import find_profile
from pagemill.errors import SetupError
from pagemill.serving.launcher import flags, plan, probe, program, weights
from pagemill.serving.launcher.flags import expected_copies, place
from pagemill.serving.launcher.gpus import has_gpu, visible_gpus
from pagemill.serving.launcher.middleware.pagemill_flags import page_flags
from pagemill.serving.launcher.program import GUARD_FOLDER
from pagemill.settings import Settings
from tests.support.fake_gpus import A100, H100, RTX_3060, RTX_4090, V100, Card, write_nvidia_smi

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="vLLM is for Linux")

BUSY_H100 = replace(H100, used_mib=60_000)
SPARK = Card("NVIDIA GB10", "[N/A]", "12.1")
OLD_DRIVER = "raise RuntimeError('The NVIDIA driver on your system is too old')"


async def doctor(**settings):
    findings = [each async for each in local_vllm(Settings(engine="vlm", **settings))]
    return [each.text for each in findings if each.problem], str(findings)


@pytest.fixture
def no_downloads(monkeypatch):
    def refuse(*arguments, **_):
        pytest.fail(f"something was fetched: {arguments}")

    monkeypatch.setattr(program, "_install_step", refuse)
    monkeypatch.setattr(weights, "locate", refuse)


@pytest.mark.parametrize(
    ("card", "options", "cure"),
    [
        (V100, {}, "compute capability 7.0"),
        (RTX_3060, {"driver": "470.256.02"}, "driver is 470"),
        (H100, {"compiler": False}, "no gcc or clang"),
    ],
)
async def test_an_unfit_machine_is_refused(machine, managed, no_downloads, card, options, cure):
    machine(card, **options)
    with pytest.raises(SetupError, match=cure):
        await managed(None).__aenter__()
    (problem,), _ = await doctor()
    assert cure in problem


async def test_so_are_a_full_disk_and_a_missing_model(machine, managed, no_downloads, monkeypatch):
    machine(H100)
    with pytest.raises(SetupError, match="no model folder"):
        await managed(None, "./absent").__aenter__()
    monkeypatch.setattr(plan, "INSTALL_GB", 10**9)
    with pytest.raises(SetupError, match="larger disk"):
        await managed(None).__aenter__()


@pytest.mark.parametrize(
    ("driver", "compatibility", "release"),
    [
        ("535.183.01", "", "0.19.1"),
        ("575.57.08", "", "0.19.1"),
        ("535.1", "1", "0.35.0"),
        ("580.95.05", "", "0.35.0"),
    ],
)
async def test_the_build_fits_the_driver(
    machine, home, monkeypatch, driver, compatibility, release
):
    machine(A100, driver=driver)
    monkeypatch.setenv("VLLM_ENABLE_CUDA_COMPATIBILITY", compatibility)
    assert f"installs vllm=={release}" in (await doctor())[1]


def test_what_triton_needs_is_tried(machine, monkeypatch, tmp_path):
    tools = machine(H100)
    assert probe.compiler_problem() == ""
    (tools / "gcc").write_text("#!/bin/sh\necho 'fatal error: stdlib.h: No such file' >&2; exit 1")
    assert "stdlib.h" in probe.compiler_problem()
    monkeypatch.setenv("CC", "absent-cc")
    assert "absent-cc cannot be run" in probe.compiler_problem()
    monkeypatch.setattr(probe.sysconfig, "get_path", lambda *_: str(tmp_path))
    assert "no Python.h" in probe.compiler_problem()
    (tmp_path / "triton/key").mkdir(parents=True)
    (tmp_path / "triton/key/cuda_utils.cpython-311-x86_64-linux-gnu.so").touch()
    assert probe.compiler_problem() == ""


@pytest.mark.parametrize(
    ("hardware", "packages", "arguments", "cure"),
    [
        ({"driver": "550.54.15"}, {"torch": OLD_DRIVER}, [], "needs NVIDIA driver 580"),
        ({"compiler": False}, {}, [], "build-essential"),
        ({}, {}, [flags.EXECUTOR, "ray"], "pip install ray"),
    ],
)
async def test_the_users_own_vllm_is_checked_too(
    machine, site, fake, managed, no_downloads, hardware, packages, arguments, cure
):
    machine(H100, **hardware)
    site(**packages)
    vllm = fake()
    with pytest.raises(SetupError, match=cure):
        await managed(vllm, vllm_args=arguments).__aenter__()
    assert not vllm.starts
    (problem,), _ = await doctor(vllm_command=vllm.command, vllm_args=arguments)
    assert cure in problem


async def test_an_old_driver_is_no_problem_if_torch_works_with_it(machine, site, fake, home):
    machine(H100, driver="535.183.01")
    site()
    assert (await doctor(vllm_command=fake().command))[0] == []


@pytest.mark.parametrize(
    ("cards", "selector", "settings", "copies", "narrowed_to"),
    [
        ([H100] * 8, None, {}, 8, None),
        ([H100] * 8, "2,5", {}, 2, None),
        ([H100] * 8, "GPU-11aa,GPU-33,9,4", {}, 2, None),
        ([H100] * 8, "MIG-abc", {}, 1, None),
        ([H100] * 8, None, {"data_parallel_size": 1}, 1, None),
        ([H100] * 8, None, {"vllm_args": ["-dp=3"]}, 3, None),
        ([H100] * 8, None, {"tensor_parallel_size": 2}, 1, None),
        ([BUSY_H100, H100, H100], None, {}, 2, "1,2"),
        ([BUSY_H100, replace(H100, used_mib=20_000)], None, {}, 1, "1"),
        ([RTX_3060, RTX_4090, RTX_4090], None, {}, 2, "1,2"),
        ([V100, RTX_4090], None, {}, 1, "1"),
        ([replace(A100, mig="Enabled")] * 2, None, {}, 1, "0"),
    ],
)
def test_placement(machine, monkeypatch, cards, selector, settings, copies, narrowed_to):
    machine(*cards)
    if selector:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", selector)
    settings = Settings.restored(Settings(**settings).saved())  # as a worker gets them
    assert expected_copies(settings) == copies
    placement = place(visible_gpus(), flags.wanted(None, settings))
    assert placement.added_variables.get("CUDA_VISIBLE_DEVICES") == narrowed_to


def test_a_gpu_counts_if_it_is_visible_and_large_enough(machine, monkeypatch):
    tools = machine(RTX_3060, RTX_4090)
    assert (has_gpu(), has_gpu(20), has_gpu(30)) == (True, True, False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert has_gpu(20), "CUDA counts from the fastest card"
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert (has_gpu(), has_gpu(20)) == (True, False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not has_gpu()
    machine(replace(H100, memory_mib="[N/A]"))
    assert has_gpu(100)
    (tools / "nvidia-smi").write_text("#!/bin/sh\necho 'The driver is not loaded'; exit 9")
    assert not has_gpu()
    (tools / "nvidia-smi").unlink()
    assert not has_gpu()


@pytest.mark.parametrize(
    ("card", "given", "queue_cap", "step_tokens"),
    [
        (H100, [], "2048", ""),
        (A100, [], "512", "8192"),
        (RTX_4090, ["--max-num-batched-tokens", "32768"], "512", "32768"),
        (RTX_3060, [], "512", ""),
    ],
)
def test_the_batch_follows_the_card(machine, card, given, queue_cap, step_tokens):
    machine(card)
    wanted, cap = flags.wanted(None, Settings(vllm_args=given)), "--max-num-queued-reqs"
    (gpu,) = visible_gpus()
    line = flags.arguments(wanted, name="m", port=1, known={cap}, gpu_limit=None, gpu=gpu)
    values = dict(zip(line[::2], line[1::2], strict=True))
    assert (values[cap], values.get("--max-num-batched-tokens", "")) == (queue_cap, step_tokens)


async def test_a_node_of_eight_is_started_whole(machine, site, fake, managed, said):
    machine(*[H100] * 8)
    site()
    vllm = fake()
    async with managed(vllm):
        (start,) = vllm.starts
    line = " ".join(start["arguments"])
    assert "--data-parallel-size 8" in line
    assert "--max-num-queued-reqs 16384" in line
    assert start["environment"]["VLLM_USE_FLASHINFER_SAMPLER"] == "0"
    assert int(start["environment"][flags.READY_TIMEOUT]) >= 3600
    assert any("Each of the 8 GPUs" in line for line in said)


async def test_a_container_is_left_its_own_choice_of_gpus(machine, fake, managed, said):
    machine(H100, H100)
    vllm = fake()  # with no `site`, nothing is known of its environment
    async with managed(vllm):
        assert "--data-parallel-size" not in vllm.starts[0]["arguments"]
    assert any("uses 1 of the 2 GPUs" in line for line in said)


async def test_weights_come_first_where_vllm_would_time_out(machine, site, fake, managed, tmp_path):
    machine(H100, H100)
    starts, note = tmp_path / "fake-vllm/starts.jsonl", tmp_path / "downloaded"
    hub = (
        "import os\ndef snapshot_download(model, **options):\n"
        f"    print(model, os.path.exists('{starts}'), file=open('{note}', 'w'))"
    )
    site(vllm="0.11.0", cuda="12.8", files={"huggingface_hub.py": hub})
    async with managed(fake(version="0.11.0"), "maker/olmocr"):
        assert note.read_text() == "maker/olmocr False\n"


@pytest.mark.parametrize(("given", "copies"), [("", "3"), ("2", "2")])
def test_compose_starts_a_copy_on_each_gpu(tmp_path, given, copies):
    compose = Path(__file__).parents[2] / "deployments/compose.yaml"
    service = yaml.safe_load(compose.read_text())["services"]["vllm"]
    write_nvidia_smi(tmp_path, [RTX_4090] * 3)
    (tmp_path / "vllm").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "vllm").chmod(0o755)
    (tmp_path / "python3").symlink_to(sys.executable)
    command = [word.replace("$$", "$") for word in service["entrypoint"]]
    environment = {"PATH": f"{tmp_path}:{os.defpath}", "GPUS": given, "PYTHONPATH": GUARD_FOLDER}
    line = subprocess.check_output([*command, "model", '--x={"a": 1}'], env=environment, text=True)
    shared = " ".join(f"{flag}={x}" for flag, x in page_flags(RTX_4090.name, 24).items())
    assert "--max-num-batched-tokens=8192" in shared
    assert line == f'serve model {shared} --x={{"a": 1}} --data-parallel-size={copies}\n'
    for name, value in flags.added_environment({}, {}).items():
        if name in (flags.READY_TIMEOUT, "VLLM_USE_FLASHINFER_SAMPLER"):
            assert service["environment"][name] == value


def test_the_image_installs_tesseract_for_every_language(tmp_path):
    """Its RUN lines that concern the packages, with an apt-get that only says what it is asked."""
    dockerfile = (Path(__file__).parents[2] / "deployments/Dockerfile").read_text()
    lines = dockerfile.replace("\\\n", "").splitlines()
    steps = [line[4:].split("&& rm")[0] for line in lines if re.match("RUN.*(packs|apt-get)", line)]
    script = "\n".join(steps).replace("/opt/pagemill/bin/python", sys.executable)
    script = script.replace("apt-get", "echo").replace("/packs", "packs")
    asked = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, text=True).split()
    assert {"tesseract-ocr", *(f"tesseract-ocr-{pack}" for pack in PACKS.values())} <= set(asked)


@pytest.mark.parametrize(
    ("model", "side", "pixels"),
    [("olmocr", None, 1320**2), ("olmocr", 2000, 2032**2), ("granite-docling", None, None)],
)
def test_vllm_sets_memory_aside_only_for_the_images_that_it_will_get(model, side, pixels):
    wanted = flags.wanted(find_profile(model), Settings(target_longest_image_dim=side))
    given = flags.value(wanted, "--mm-processor-kwargs")
    assert json.loads(given or "{}").get("max_pixels") == pixels


@pytest.mark.parametrize(
    ("card", "given", "share"),
    [(SPARK, None, "0.5"), (SPARK, 0.8, "0.8"), (replace(A100, mig="Enabled"), None, None)],
)
def test_vllm_gets_a_share_of_a_memory_that_is_the_machines(machine, card, given, share):
    machine(card)
    wanted = flags.wanted(None, Settings(gpu_memory_utilization=given))
    line = flags.arguments(wanted, name="m", port=1, known=(), gpu_limit=1, gpu=visible_gpus()[0])
    assert dict(pairwise(line)).get("--gpu-memory-utilization") == share


ON_RAY = {"pipeline_parallel_size": 2, "vllm_args": ["--distributed-executor-backend", "ray"]}
RAY = "def init(address):\n    {}\ndef cluster_resources():\n    return {{'GPU': {}}}"


@pytest.mark.parametrize(
    ("ray", "problem"),
    [
        (RAY.format("raise ConnectionError", 0), "is in no Ray cluster.*ray start --head"),
        (RAY.format("pass", 1.0), "its Ray cluster has 1"),
        (RAY.format("pass", 2.0), None),
    ],
    ids=["no cluster", "too small", "large enough"],
)
async def test_several_machines_need_a_ray_cluster_first(
    machine, site, fake, managed, ray, problem
):
    machine(H100)
    site(ray="2.61.0", files={"ray.py": ray})
    vllm = fake()
    with pytest.raises(SetupError, match=problem) if problem else nullcontext():
        async with managed(vllm, **ON_RAY):
            pass
    assert len(vllm.starts) == (not problem)


async def test_a_model_on_s3_cannot_reach_several_machines(machine, managed, no_downloads):
    machine(H100)
    with pytest.raises(SetupError, match="this machine only"):
        await managed(None, "s3://bucket/olmocr", **ON_RAY).__aenter__()
