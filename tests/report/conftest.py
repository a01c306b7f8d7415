import pytest

from tests.report.making import PATIENT, Workspace
from tests.support.s3 import s3  # noqa: F401


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    """A run's report gives up on its pictures within seconds, which a busy machine can take."""
    monkeypatch.setattr("pagemill.report.limits.BRIEF", PATIENT)
