import uuid

import pytest

from tests.slots.runs import Runners


@pytest.fixture(scope="package")
def shared_runners(pagemill_home, tmp_path_factory):
    environment = pagemill_home.environment | pagemill_home.start().environment
    runners = Runners(environment, tmp_path_factory.mktemp("runs"))
    runners.warm(2)
    yield runners
    runners.close()


@pytest.fixture
def runners(shared_runners):
    yield shared_runners
    shared_runners.close(keep_idle=True)


@pytest.fixture
def tag():
    return f"gpu-{uuid.uuid4().hex[:8]}"
