"""What comes before a start: the GPU, the program, its private install, and the weights."""

import os
import sys
import zipfile
from pathlib import Path

import pytest

from pagemill.errors import SetupError
from pagemill.serving.launcher import has_gpu, install, program, weights
from tests.support.s3 import s3  # noqa: F401


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_a_gpu_counts_if_it_is_visible_and_large_enough(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert not has_gpu()
    script(tmp_path / "nvidia-smi", "#!/bin/sh\necho 'The driver is not loaded'; exit 9")
    assert not has_gpu()
    script(tmp_path / "nvidia-smi", "#!/bin/sh\necho 2048; echo 8192")
    assert (has_gpu(), has_gpu(8), has_gpu(12)) == (True, True, False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not has_gpu()


def test_the_program_is_a_path_a_command_or_on_path(tmp_path, monkeypatch):
    vllm = str(script(tmp_path / "my tools/vllm", "#!/bin/sh\n"))
    monkeypatch.setenv("PATH", str(tmp_path / "my tools"))
    assert program.find(None) == program.find(vllm) == program.find("vllm serve") == [vllm]
    assert program.find(f"'{vllm}' --quiet") == [vllm, "--quiet"]
    with pytest.raises(SetupError, match="not a program"):
        program.find("vlm")


@pytest.mark.skipif(sys.platform != "linux", reason="vLLM is installed on Linux alone")
async def test_without_a_vllm_one_is_installed_once(fake, managed, said, tmp_path, monkeypatch):
    vllm = fake()
    wheel = tmp_path / "vllm-0.35.0-py3-none-any.whl"
    (tmp_path / "pins.txt").write_text(f"# A comment\n{wheel}\n")
    monkeypatch.setattr(install, "REQUIREMENTS", tmp_path / "pins.txt")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setattr(install, "has_gpu", lambda: False)
    with pytest.raises(SetupError, match="no GPU"):
        await managed(None).__aenter__()
    monkeypatch.setattr(install, "has_gpu", lambda: True)
    with pytest.raises(SetupError, match=r"(?s)could not be installed.*vllm-0\.35"):
        await managed(None).__aenter__()
    assert not install.installed()

    files = {
        "vllm/__init__.py": "import os, sys\n"
        f"def main(): os.execv({vllm.command!r}, ['vllm', *sys.argv[1:]])",
        "vllm/engine/arg_utils.py": 'flags = ["--stream-interval"]',
        "vllm-0.35.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: vllm\nVersion: 0.35.0\n",
        "vllm-0.35.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "vllm-0.35.0.dist-info/entry_points.txt": "[console_scripts]\nvllm = vllm:main\n",
        "vllm-0.35.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    for _ in range(2):
        async with managed(None):
            assert "--stream-interval" in vllm.starts[-1]["arguments"]
    assert said.count("vLLM is installed.") == 1
    assert sum("Starting vLLM 0.35.0" in line for line in said) == 2


async def test_a_wrapper_is_asked_for_its_version_and_flags(fake, tmp_path):
    wrapper = script(tmp_path / "wrapper", f'#!/bin/sh\nexec {fake(version="0.11.0").command} "$@"')
    abilities = await program.inspect([str(wrapper)])
    assert abilities.versions == {"vllm": "0.11.0"}
    assert "--max-num-seqs" in abilities.flags
    assert "--stream-interval" not in abilities.flags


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
    assert await weights.locate(url + "/", said.append) == source
    copied = {path.name: path.read_bytes() for path in Path(source).rglob("*.*")}
    assert copied == {"config.json": b"{}", "new.bin": b"weights"}
    assert len(said) == 1
    with pytest.raises(SetupError, match="absent cannot be copied"):
        await weights.locate(url + "/absent", said.append)
