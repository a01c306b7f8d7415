"""Opt-in: every flag, variable and request field that is sent exists in vLLM's own source.

vLLM ignores a request field that it does not know, so nothing else would notice a rename.

    for each in 0.11.0 0.19.1 0.35.0; do pip download --no-deps -d wheels vllm==$each; done
    PAGEMILL_TEST_VLLM_WHEELS=wheels pytest tests/launcher/test_vllm_source.py
"""

import ast
import json
import os
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest

from pagemill.engines.vlm.loops import server_detection
from pagemill.engines.vlm.profiles import find_profile
from pagemill.serving.launcher import flags, program
from pagemill.serving.launcher.gpus import Gpu
from pagemill.serving.request import IMAGE_URL, Dialect, Request
from pagemill.settings import Settings

FOLDER = os.environ.get("PAGEMILL_TEST_VLLM_WHEELS")
WHEELS = sorted(Path(FOLDER).glob("vllm-*.whl")) if FOLDER else []
PROFILES = ["olmocr-2", "lightonocr-2", "granite-docling", "generic"]
CARD = Gpu(0, "", "A100", driver=580, memory_gb=80, used_gb=0, capability=8.0)
EVERYTHING = Settings(
    gpu_memory_utilization=0.5,
    tensor_parallel_size=2,
    data_parallel_size=2,
    pipeline_parallel_size=2,
)

pytestmark = pytest.mark.skipif(not FOLDER, reason="set PAGEMILL_TEST_VLLM_WHEELS to a folder")


class Source(NamedTuple):
    version: str
    files: dict[str, str]
    metadata: str

    def fields(self, name):
        (text,) = (text for text in self.files.values() if re.search(rf"\nclass {name}\b", text))
        (found,) = (node for node in ast.parse(text).body if getattr(node, "name", "") == name)
        return {node.target.id for node in found.body if isinstance(node, ast.AnnAssign)}


@pytest.fixture(scope="module", params=WHEELS, ids=lambda wheel: wheel.name.split("-")[1])
def source(request):
    version = request.param.name.split("-")[1]
    with zipfile.ZipFile(request.param) as wheel:
        ours = re.compile(r"vllm/(entrypoints/.*|engine/arg_utils|sampling_params|envs)\.py")
        files = {
            name: wheel.read(name).decode() for name in filter(ours.fullmatch, wheel.namelist())
        }
        return Source(version, files, wheel.read(f"vllm-{version}.dist-info/METADATA").decode())


@pytest.mark.parametrize("name", PROFILES)
def test_flags_and_variables(source, name):
    known = set(re.findall(r'"(--[a-z0-9-]+)"', source.files["vllm/engine/arg_utils.py"]))
    frontend = {f"--{field.replace('_', '-')}" for field in source.fields("FrontendArgs")}
    wanted = flags.wanted(find_profile("", name), EVERYTHING)
    arguments = flags.arguments(wanted, name="model", port=1, known=known, gpu_limit=None, gpu=CARD)
    sent = {word.replace("--no-", "--") for word in arguments if word.startswith("--")}
    assert sent | {flags.EXECUTOR, program.GUARD_ARGUMENTS[0]} <= known | frontend
    for variable in ["VLLM_API_KEY", *flags.added_environment(wanted, {})]:
        is_later = variable == flags.READY_TIMEOUT and source.version.startswith("0.11.")
        if variable.startswith("VLLM_") and not is_later:
            assert re.search(f"[\"']{variable}[\"']", source.files["vllm/envs.py"])


@pytest.mark.parametrize("name", PROFILES)
def test_request_fields(source, name):
    dialect = Dialect("model")
    dialect.has_vllm_fields = tuple(map(int, source.version.split(".")[:2])) >= (0, 17)
    fields = find_profile("", name).request(IMAGE_URL, attempt=1, guided=True)
    body = json.loads(
        dialect.encode(Request(fields, None, repetition_detection=server_detection()))[0]
    )
    ignored_quietly = {"stream_interval"} if source.version.startswith("0.19.") else set()
    assert body.keys() - ignored_quietly <= source.fields("ChatCompletionRequest")
    nested = {
        "stream_options": "StreamOptions",
        "structured_outputs": "StructuredOutputsParams",
        "repetition_detection": "RepetitionDetectionParams",
    }
    for field in nested.keys() & body.keys():
        assert body[field].keys() <= source.fields(nested[field])


def test_a_pinned_release_is_what_we_take_it_for(source):
    builds = {build.pins()[0]: build for build in (program.CUDA_12, program.CUDA_13)}
    if not (build := builds.get(f"vllm=={source.version}")):
        pytest.skip("not a pinned release")
    assert f"Requires-Dist: {build.pins()[1]}\n" in source.metadata
    assert f"Requires-Python: <3.{build.newest_python[1] + 1}," in source.metadata
    cuda = "13" if build is program.CUDA_13 else "12"
    assert f'VLLM_MAIN_CUDA_VERSION: str = "{cuda}.' in source.files["vllm/envs.py"]
    if build is program.CUDA_13:
        for flag in ("--stream-interval", "--max-num-queued-reqs", "--enable-extensible-kv-cache"):
            assert f'"{flag}"' in source.files["vllm/engine/arg_utils.py"]
