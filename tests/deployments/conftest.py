"""One `pagemill serve`, with a Prefect server and a simulated model of its own."""

import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from tests.support.prefect_server import Home, eventually
from tests.support.simulator import Simulator

KEY = "the-model-servers-key"
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


@dataclass
class Site:
    home: Home
    model: Simulator
    replies: dict = field(default_factory=dict)  # page -> what happens to it, until it is removed

    def api(self, *arguments):
        return self.home.api(*arguments)

    def deployment(self, name):
        return self.api("GET", f"/deployments/name/{name}")

    def start(self, name="convert/on-demand", **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.api("POST", path, {"parameters": parameters})["id"]

    def run(self, id):
        return self.api("GET", f"/flow_runs/{id}")

    def ended(self, id, count=1):
        def has_ended():
            run = self.run(id)
            return run["state_type"] in ENDED and run["run_count"] >= count and run

        return eventually(has_ended, every=0.5)

    def states(self, id):
        return [state["name"] for state in self.api("GET", f"/flow_run_states/?flow_run_id={id}")]

    def artifacts(self, id):
        found = self.api("POST", "/artifacts/filter", {"flow_runs": {"id": {"any_": [id]}}})
        return {artifact["type"]: artifact for artifact in found}

    def requests(self, document):
        return {page: n for (of, page), n in dict(self.model.requests).items() if of == document}

    def command(self, *arguments):
        return [sys.executable, "-m", "pagemill", *map(str, arguments)]

    @contextmanager
    def serving(self, *arguments):
        """The worker has no key of its own: its runs must get it from the Secret block."""
        flags = ["--server", self.model.url, "--api-key-block", "model-key", "--processes", 1]
        log = self.home.path / f"serve-{len(list(self.home.path.iterdir()))}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                self.command("serve", *flags, "--max-page-retries", 2, *arguments),
                env=self.home.environment | {"PREFECT_WORKER_QUERY_SECONDS": "1"},
                cwd=self.home.path,
                stdout=output,
                stderr=output,
            )
        try:
            eventually(lambda: "Waiting for runs" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield log
        finally:
            process.terminate()
            process.wait()
        assert KEY not in log.read_text()


@pytest.fixture(scope="session")
def idle_site(tmp_path_factory):
    """With no worker yet."""
    home = Home(tmp_path_factory.mktemp("site")).seeded()
    with Simulator(api_key=KEY) as model:
        site = Site(home, model)
        model.script = lambda page, attempt, body: site.replies.get(page)
        try:
            home.start()
            kind = home.api("GET", "/block_types/slug/secret")["id"]
            query = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
            schema = home.api("POST", "/block_schemas/filter", query)[0]["id"]
            block = {"block_type_id": kind, "block_schema_id": schema, "data": {"value": KEY}}
            home.api("POST", "/block_documents/", {"name": "model-key", **block})
            yield site
        finally:
            home.kill()


@pytest.fixture(scope="module")
def site(idle_site):
    with idle_site.serving():
        yield idle_site
