import pytest

from tests.report.making import Workspace
from tests.support.s3 import s3  # noqa: F401


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "out")
