"""The deployments that the release registered, run by today's worker."""

import json
import signal
from importlib import import_module
from pathlib import Path

import pytest

from tests.support import command
from tests.support.corpus import answer_text, write_pdf
from tests.support.prefect_server import eventually
from tests.support.simulator import Reply, Simulator

pytestmark = pytest.mark.slow

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures/deployments-0.1.json").read_text())
POOL = "released"


@pytest.mark.parametrize("name", RELEASED["deployments"])
def test_the_entry_point_is_a_flow_with_the_same_parameters(name):
    module, _, attribute = RELEASED["deployments"][name]["entrypoint"].rpartition(".")
    flow = getattr(import_module(module), attribute)
    assert flow.name == name.partition("/")[0]
    old, new = RELEASED["parameter_schemas"][flow.name], flow.parameters.model_dump_for_openapi()
    assert new["required"] == old["required"]
    for parameter, schema in old["properties"].items():
        for key in schema.keys() & {"position", "type", "items", "anyOf", "$ref"}:
            assert new["properties"][parameter][key] == schema[key], parameter
        if not isinstance(default := schema.get("default"), dict):  # settings have their own test
            assert new["properties"][parameter].get("default") == default, parameter


@pytest.fixture
def deployments(pagemill_home):
    """Their ids by name, with a worker for them."""
    api, ids = pagemill_home.api, {}
    flags = ["--work-pool", POOL, "--gpu-tag", POOL]
    polling = {"PREFECT_WORKER_QUERY_SECONDS": "1"}
    worker = command.start(pagemill_home, "worker", *flags, environment=polling)
    try:
        assert any("Waiting for runs" in line for line in worker.stdout)
        # After the worker's start, at which it registers a batch deployment of its own.
        for full_name, fields in RELEASED["deployments"].items():
            flow, name = full_name.split("/")
            fields = fields | {
                "name": name,
                "flow_id": api("POST", "/flows/", {"name": flow})["id"],
                "parameter_openapi_schema": RELEASED["parameter_schemas"][flow],
            }
            ids[full_name] = api("POST", "/deployments/", fields)["id"]
        yield ids
    finally:
        worker.send_signal(signal.SIGTERM)
        for id in ids.values():
            api("DELETE", f"/deployments/{id}")
        command.finish(worker, expect=130)


def test_convert_batch_and_retry_run(pagemill_home, deployments, tmp_path):
    def run(name, **parameters):
        path = f"/deployments/{deployments[name]}/create_flow_run"
        id = pagemill_home.api("POST", path, {"parameters": parameters})["id"]

        def final_state():
            state = pagemill_home.api("GET", f"/flow_runs/{id}")["state"]
            return state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and state

        state = eventually(final_state, every=0.5)
        return state["name"], state["message"]

    def script(page, attempt, body):
        return Reply(raw="") if (page, attempt) == ((1, 2), 1) else None

    workspace, pdf = tmp_path / "workspace", write_pdf(tmp_path / "paper.pdf", 1, 2)
    settings = RELEASED["deployments"]["convert/on-demand"]["parameters"]["settings"]
    with Simulator(script=script) as server:
        settings = settings | {"server": [server.url]}
        # To save time, only the retry hands its batch to the pool.
        inputs = {"pdfs": [str(pdf)], "settings": settings | {"work_pool": None}}
        state, message = run("convert/on-demand", workspace=str(workspace), **inputs)
        assert state == "NeedsAttention", message
        assert list(command.pages(workspace).status) == ["ok", "fallback"]
        changes = {"suspect": True, "settings": settings}
        state, message = run("retry/failed-pages", workspace=str(workspace), **changes)
        assert state == "Completed", message
    assert server.requests == {(1, 1): 1, (1, 2): 2}
    [record] = command.records(workspace)
    assert record["text"] == f"{answer_text(1, 1)}\n\n{answer_text(1, 2)}"
    batches = {"deployments": {"id": {"any_": [deployments[f"batch/{POOL}"]]}}}
    assert pagemill_home.api("POST", "/flow_runs/count", batches) == 1
