import pytest

from tests.support.corpus import write_pdf
from tests.support.simulator import Simulator


@pytest.fixture
def workspace(tmp_path, in_process):
    return tmp_path / "workspace"


@pytest.fixture
def pdf(tmp_path):
    """Writes document `number` into one folder."""

    def write(number=1, pages=3, name=None, **options):
        return write_pdf(tmp_path / "in" / (name or f"{number}.pdf"), number, pages, **options)

    return write


@pytest.fixture
def server():
    with Simulator(slots=4) as simulator:
        yield simulator
