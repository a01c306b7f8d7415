import pytest

from pagemill.engines.vlm.profiles import find_profile
from pagemill.serving.launcher import ManagedServer
from pagemill.settings import DEFAULT_MODEL, Settings
from tests.support.fake_vllm import FakeVllm


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def fake(tmp_path):
    """Makes the test's `vllm`, and fails the test if any process of it is left."""
    made = []

    def fake(**plan):
        made.append(FakeVllm(tmp_path, **plan))
        return made[-1]

    yield fake
    left = [process for vllm in made[-1:] for process in vllm.survivors()]
    for process in left:
        process.kill()
    assert not left


@pytest.fixture
def said():
    return []


@pytest.fixture
def managed(home, said):
    def managed(vllm, model=DEFAULT_MODEL, **settings):
        settings = Settings(vllm_command=vllm and vllm.command, **settings)
        return ManagedServer(model, find_profile(model), settings, said.append)

    return managed
