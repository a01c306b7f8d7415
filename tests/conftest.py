import os

from pagemill.home import NO_TELEMETRY

os.environ.update(NO_TELEMETRY, AWS_EC2_METADATA_DISABLED="true")

pytest_plugins = ["tests.support.browser", "tests.support.prefect_server", "tests.support.runs"]
