"""Pagemill's deployments on the shared Prefect server, with a simulated model and a webhook."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.prefect_server import Home, eventually
from tests.support.simulator import Simulator

KEY = "the-model-servers-key"
PASSWORD = "the-pdfs-password"
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
NAMES = ["convert/on-demand", "convert/inbox", "retry/failed-pages", "batch/pagemill"]
GPU_TAG = "deployed"


@dataclass
class Site:
    home: Home
    model: Simulator
    alerts: list  # the text of each that the block custom-webhook/operator has had
    replies: dict = field(default_factory=dict)  # page -> what happens to it, until it is removed
    password, names, gpu_tag = PASSWORD, NAMES, GPU_TAG

    def api(self, *arguments):
        return self.home.api(*arguments)

    def deployment(self, name):
        return self.api("GET", f"/deployments/name/{name}")

    def limit(self):
        return self.api("GET", f"/v2/concurrency_limits/tag:{GPU_TAG}")

    def next_ticks(self):
        """The inbox's coming ticks, as Prefect's scheduler makes them."""
        inbox = self.deployment("convert/inbox")["id"]
        self.api("POST", f"/deployments/{inbox}/schedule", {"min_runs": 8, "max_runs": 8})
        query = {
            "deployments": {"id": {"any_": [inbox]}},
            "flow_runs": {"state": {"name": {"any_": ["Scheduled"]}}},
            "sort": "EXPECTED_START_TIME_ASC",
        }
        return [run["id"] for run in self.api("POST", "/flow_runs/filter", query)]

    def set_state(self, id, type, **options):
        self.api("POST", f"/flow_runs/{id}/set_state", {"state": {"type": type}, **options})

    def run(self, id):
        return self.api("GET", f"/flow_runs/{id}")

    def named(self, name):
        return self.api("POST", "/flow_runs/filter", {"flow_runs": {"name": {"any_": [name]}}})

    def ended(self, id, count=1):
        def has_ended():
            run = self.run(id)
            return run["state_type"] in ENDED and run["run_count"] >= count and run

        return eventually(has_ended, every=0.5)

    def states(self, id):
        return [state["name"] for state in self.api("GET", f"/flow_run_states/?flow_run_id={id}")]

    def artifacts(self, id):
        found = self.api("POST", "/artifacts/filter", {"flow_runs": {"id": {"any_": [id]}}})
        by_type = {artifact["type"]: artifact for artifact in found}
        assert len(by_type) == len(found)
        return by_type

    def requests(self, document):
        counts = dict(self.model.requests).items()
        return {page[1]: count for page, count in counts if page and page[0] == document}

    def add_block(self, kind, name, data):
        kind = self.api("GET", f"/block_types/slug/{kind}")["id"]
        query = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
        schema = self.api("POST", "/block_schemas/filter", query)[0]["id"]
        block = {"name": name, "block_type_id": kind, "block_schema_id": schema, "data": data}
        return self.api("POST", "/block_documents/", block)["id"]

    def clear(self):
        """Leaves the server as other tests expect it."""
        for each in self.api("POST", "/deployments/filter"):
            if any(name.endswith(f"/{each['name']}") for name in NAMES):
                self.api("DELETE", f"/deployments/{each['id']}")
        for each in self.api("POST", "/automations/filter"):
            if each["name"].startswith("Pagemill"):
                self.api("DELETE", f"/automations/{each['id']}")
        self.alerts.clear()

    @contextmanager
    def serving(self, folder, *arguments):
        """The worker has no key of its own: its runs must get it from the Secret block."""
        flags = ["--server", self.model.url, "--api-key-block", "model-key", "--processes", 1]
        flags += ["--max-page-retries", 2, "--gpu-tag", GPU_TAG, *arguments]
        log = folder / "serve.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "pagemill", "serve", *map(str, flags)],
                env=self.home.environment | {"PREFECT_WORKER_QUERY_SECONDS": "1"},
                cwd=folder,
                stdout=output,
                stderr=output,
            )
        try:
            eventually(lambda: "Waiting for runs" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.terminate()
            process.wait()
        assert KEY not in log.read_text()
        assert PASSWORD not in log.read_text()


@contextmanager
def _webhook(received):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            )
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def site(pagemill_home):
    """With no deployment and no worker yet."""
    alerts = []
    with Simulator(api_key=KEY) as model, _webhook(alerts) as url:
        site = Site(pagemill_home, model, alerts)
        model.script = lambda page, attempt, body: site.replies.get(page)
        message = {"name": "operator", "url": url, "json_data": {"text": "{{subject}}\n{{body}}"}}
        blocks = [
            site.add_block("secret", "model-key", {"value": KEY}),
            site.add_block("secret", "pdf-password", {"value": PASSWORD}),
            site.add_block("custom-webhook", "operator", message),
        ]
        yield site
        site.clear()
        for id in blocks:
            site.api("DELETE", f"/block_documents/{id}")
