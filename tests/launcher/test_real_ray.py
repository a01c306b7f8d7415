"""Opt-in: the variable that lifts Ray's limit, against a real compiled graph on the CPU.

PAGEMILL_TEST_RAY_PYTHON=/path/to/python-with-ray pytest -s tests/launcher/test_real_ray.py
"""

import os
import subprocess

import pytest

from pagemill.common.home import NO_TELEMETRY
from pagemill.engines.vlm.profiles import find_profile
from pagemill.serving.launcher import diagnosis, flags
from pagemill.settings import Settings

PYTHON = os.environ.get("PAGEMILL_TEST_RAY_PYTHON")
STAGES = 12
GRAPH = f"""
import ray
from ray._private.node import Node
from ray.dag import InputNode

# That process asks for cloud metadata even with the dashboard and usage reports off.
Node.start_api_server = lambda self, **_: setattr(self, "_webui_url", None)
ray.init("local", num_cpus=1, include_dashboard=False, object_store_memory=200 << 20)

@ray.remote
class Stage:
    def step(self, batch):
        return batch + 1

with InputNode() as batch:
    graph = Stage.remote().step.bind(batch).experimental_compile(_submit_timeout=120)
in_flight = [graph.execute(number) for number in range({STAGES})]
print("Ray", ray.__version__, "gave", [ray.get(ref, timeout=120) for ref in in_flight])
"""


def run_graph(environment):
    loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    return subprocess.run(
        [PYTHON, "-c", GRAPH],
        env=os.environ | NO_TELEMETRY | loopback | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.skipif(not PYTHON, reason="set PAGEMILL_TEST_RAY_PYTHON to a Python that has Ray")
def test_a_deep_pipeline_fails_by_default_and_runs_in_our_environment():
    stock = run_graph({})
    assert diagnosis.hit_ray_limit(stock.stderr), stock.stderr
    print("By default:", *(line for line in stock.stderr.splitlines() if "can't have" in line))

    wanted = flags.wanted(find_profile("any"), Settings(pipeline_parallel_size=STAGES))
    environment = flags.added_environment(wanted, {})
    ours = run_graph(environment)
    assert str(list(range(1, STAGES + 1))) in ours.stdout, ours.stderr
    print(f"With {flags.RAY_LIMIT}={environment[flags.RAY_LIMIT]}:", ours.stdout)
