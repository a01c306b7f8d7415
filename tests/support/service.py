"""`pagemill api` in a process of its own."""

import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from pagemill.common.loopback import answers, free_port
from tests.support.prefect_server import eventually


@contextmanager
def serving(home, *flags, key=None, environment=None):
    """Gives a client, whose `process` is the service."""
    port = free_port()
    home.path.mkdir(parents=True, exist_ok=True)
    variables = home.environment | {"PAGEMILL_SERVICE_KEY": key or ""} | (environment or {})
    command = [sys.executable, "-m", "pagemill", "api", "--listen", f"127.0.0.1:{port}"]
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with (
        subprocess.Popen([*command, *map(str, flags)], env=variables) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120) as client,
    ):
        try:
            eventually(lambda: process.poll() is not None or answers(port, "/health", 1))
            client.process = process
            yield client
        finally:
            process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()
