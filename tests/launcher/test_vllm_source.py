"""Opt-in: every flag, variable and request field that is sent exists in vLLM's own source.

vLLM ignores a request field that it does not know, so nothing else would notice a rename.

    pip download --no-deps -d wheels vllm==0.11.0 && pip download --no-deps -d wheels vllm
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
from pagemill.serving.launcher import flags, install
from pagemill.serving.request import IMAGE_URL, Dialect, Request
from pagemill.settings import Settings

FOLDER = os.environ.get("PAGEMILL_TEST_VLLM_WHEELS")
WHEELS = sorted(Path(FOLDER).glob("vllm-*.whl")) if FOLDER else []
PROFILES = ["olmocr-2", "lightonocr-2", "granite-docling", "generic"]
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
    arguments = flags.arguments(wanted, name="model", port=1, known=known, gpu_limit=None)
    sent = {word.replace("--no-", "--") for word in arguments if word.startswith("--")}
    assert sent | {flags.EXECUTOR} <= known | frontend
    for variable in ["VLLM_API_KEY", *flags.environment(wanted, {})]:
        if variable.startswith("VLLM_"):
            assert re.search(f"[\"']{variable}[\"']", source.files["vllm/envs.py"])


@pytest.mark.parametrize("name", PROFILES)
def test_request_fields(source, name):
    dialect = Dialect("model")
    dialect.detects_repetition = tuple(map(int, source.version.split(".")[:2])) >= (0, 17)
    fields = find_profile("", name).request(IMAGE_URL, attempt=1, guided=True)
    body = json.loads(
        dialect.encode(Request(fields, None, repetition_detection=server_detection()))[0]
    )
    assert body.keys() <= source.fields("ChatCompletionRequest")
    nested = {
        "stream_options": "StreamOptions",
        "structured_outputs": "StructuredOutputsParams",
        "repetition_detection": "RepetitionDetectionParams",
    }
    for field in nested.keys() & body.keys():
        assert body[field].keys() <= source.fields(nested[field])


def test_the_pinned_release_takes_our_torch_and_our_newer_flags(source):
    vllm, torch = install.pins()
    if vllm != f"vllm=={source.version}":
        pytest.skip("not the pinned release")
    assert f"Requires-Dist: {torch}\n" in source.metadata
    for flag in ("--stream-interval", "--max-num-queued-reqs"):
        assert f'"{flag}"' in source.files["vllm/engine/arg_utils.py"]
