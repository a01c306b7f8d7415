import signal

import pytest

from tests.cluster.machines import Cluster
from tests.support.postgres import StockServer, running_postgres
from tests.support.prefect_server import Home
from tests.support.s3 import s3  # noqa: F401


@pytest.fixture(scope="package")
def stock_server(tmp_path_factory):
    with running_postgres() as database:
        server = StockServer(Home(tmp_path_factory.mktemp("server")), database)
        try:
            server.start()
            yield server
        finally:
            server.kill()


@pytest.fixture
def cluster(s3, stock_server, tmp_path):  # noqa: F811
    cluster = Cluster(stock_server, tmp_path)
    yield cluster
    for machine in cluster.machines:
        machine.signal_all(signal.SIGKILL)
        machine.process.wait()
        print(machine.output)
        machine.process.stdout.close()
