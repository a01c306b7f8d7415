import logging
import os

import pytest

from pagemill.engines.vlm.profiles import find_profile
from pagemill.serving.launcher import plan
from pagemill.serving.launcher.gpus import SELECTORS
from pagemill.serving.launcher.server import ManagedServer
from pagemill.settings import DEFAULT_MODEL, Settings
from tests.support.fake_gpus import write_nvidia_smi, write_site
from tests.support.fake_vllm import FakeVllm


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def fake(tmp_path):
    """Makes the test's `vllm`, and fails the test if any process of it is left."""
    made = []

    def fake(**options):
        made.append(FakeVllm(tmp_path, **options))
        return made[-1]

    yield fake
    left = [process for vllm in made[-1:] for process in vllm.survivors()]
    for process in left:
        process.kill()
    assert not left


@pytest.fixture
def said(monkeypatch, caplog):
    """The launcher's messages."""
    said, handler = [], logging.Handler()
    handler.emit = lambda record: said.append(record.getMessage())
    caplog.set_level(logging.INFO, "pagemill.serving.launcher")
    monkeypatch.setattr(logging.getLogger("pagemill.serving.launcher"), "handlers", [handler])
    return said


@pytest.fixture
def managed(home, said):
    def managed(vllm, model=DEFAULT_MODEL, **settings):
        settings = Settings(vllm_command=vllm and vllm.command, **settings)
        return ManagedServer(model, find_profile(model), settings)

    return managed


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Gives this machine GPUs, and a C compiler that works or not. Nothing else is on PATH."""

    def machine(*cards, driver="580.95.05", compiler=True):
        tools = tmp_path / "tools"
        write_nvidia_smi(tools, cards, driver)
        if compiler:
            (tools / "gcc").write_text("#!/bin/sh\n")
            (tools / "gcc").chmod(0o755)
        monkeypatch.setenv("PATH", str(tools))
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
        monkeypatch.setattr(plan, "INSTALL_GB", 0)
        for name in ("CC", "CUDA_DEVICE_ORDER", "VLLM_ENABLE_CUDA_COMPATIBILITY", *SELECTORS):
            monkeypatch.delenv(name, raising=False)
        return tools

    return machine


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Has the fake `vllm`'s Python find a vLLM and a torch."""

    def site(**options):
        write_site(tmp_path / "site", **options)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    return site
