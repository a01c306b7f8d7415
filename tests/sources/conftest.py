import pytest

from pagemill.storage import retries
from tests.sources.making import Inputs
from tests.support.s3 import s3  # noqa: F401


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.001,) * 4)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return Inputs(tmp_path)
