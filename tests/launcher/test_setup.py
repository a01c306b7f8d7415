"""What comes before a start: the program, its private install, and the weights."""

import os
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from pagemill.errors import SetupError
from pagemill.serving.launcher import flags, program, weights
from tests.support.fake_gpus import H100
from tests.support.s3 import s3  # noqa: F401

pytestmark = pytest.mark.slow


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def write_wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(wheel := folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel


def test_the_program_is_a_path_a_command_or_on_path(tmp_path, monkeypatch):
    vllm = str(script(tmp_path / "my tools/vllm", "#!/bin/sh\n"))
    monkeypatch.setenv("PATH", str(tmp_path / "my tools"))
    assert program.find(None) == program.find(vllm) == program.find("vllm serve") == [vllm]
    assert program.find(f"'{vllm}' --quiet") == [vllm, "--quiet"]
    with pytest.raises(SetupError, match="not a program"):
        program.find("vlm")


@pytest.mark.skipif(sys.platform != "linux", reason="vLLM is installed on Linux alone")
async def test_without_a_vllm_one_is_installed_once(
    fake, machine, managed, said, tmp_path, monkeypatch
):
    vllm = fake()
    wheel = tmp_path / "vllm-0.35.0-py3-none-any.whl"
    (tmp_path / "pins.txt").write_text(f"# A comment\n{wheel}\n")
    ray = write_wheel(tmp_path, "ray", "2.61.0", {"ray.py": ""})
    build = replace(program.CUDA_13, requirements=tmp_path / "pins.txt", ray=str(ray))
    monkeypatch.setattr(program, "CUDA_13", build)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="no GPU"):
        await managed(None).__aenter__()
    machine(H100)
    with pytest.raises(SetupError, match=r"(?s)could not be installed.*vllm-0\.35"):
        await managed(None).__aenter__()
    assert not build.installed()

    files = {
        "vllm/__init__.py": "import os, sys\n"
        f"def main(): os.execv({vllm.command!r}, ['vllm', *sys.argv[1:]])",
        "vllm/engine/arg_utils.py": 'flags = ["--stream-interval"]',
        "vllm-0.35.0.dist-info/entry_points.txt": "[console_scripts]\nvllm = vllm:main\n",
    }
    write_wheel(tmp_path, "vllm", "0.35.0", files)
    for arguments in ([], [flags.EXECUTOR, "ray"]):
        async with managed(None, vllm_args=arguments):
            assert "--stream-interval" in vllm.starts[-1]["arguments"]
        assert ("ray" in (await program.inspect(build.installed())).versions) == bool(arguments)
    assert said.count("vLLM is installed.") == 1
    assert sum("Starting vLLM 0.35.0" in line for line in said) == 2


async def test_a_wrapper_is_asked_for_its_version_and_flags(fake, tmp_path):
    wrapper = script(tmp_path / "wrapper", f'#!/bin/sh\nexec {fake(version="0.11.0").command} "$@"')
    found = await program.inspect([str(wrapper)])
    assert found.versions == {"vllm": "0.11.0"}
    assert "--max-num-seqs" in found.flags
    assert "--stream-interval" not in found.flags


async def test_a_model_on_s3_is_copied_once_and_kept_current(fake, managed, said, s3):  # noqa: F811
    bucket = s3.bucket()
    url = f"{bucket}/olmocr"
    for key in (f"{url}/config.json", f"{url}/old.bin", f"{url}-2/other"):
        s3.put(key, b"{}")
    vllm = fake()
    async with managed(vllm, url):
        _, source, *rest = vllm.starts[0]["arguments"]
    assert rest[rest.index("--served-model-name") + 1] == url
    assert sorted(os.listdir(source)) == ["config.json", "old.bin"]

    s3.client.delete_object(Bucket=bucket.removeprefix("s3://"), Key="olmocr/old.bin")
    s3.put(f"{url}/deep/new.bin", b"weights")
    said.clear()
    assert await weights.locate(url + "/") == source
    copied = {path.name: path.read_bytes() for path in Path(source).rglob("*.*")}
    assert copied == {"config.json": b"{}", "new.bin": b"weights"}
    assert len(said) == 1
    with pytest.raises(SetupError, match="absent cannot be copied"):
        await weights.locate(url + "/absent")
