import gc
import os
from pathlib import Path

from pagemill.common.home import NO_TELEMETRY

os.environ.update(NO_TELEMETRY, AWS_EC2_METADATA_DISABLED="true", LANGSMITH_TRACING="false")
# For this process, and through sitecustomize.py for those that the tests start.
gc.set_threshold(100_000)
_paths = os.environ.get("PYTHONPATH"), str(Path(__file__).parent / "support" / "site")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _paths))

pytest_plugins = [
    "tests.support.browser",
    "tests.support.prefect_server",
    "tests.support.reading",
    "tests.support.runs",
]
