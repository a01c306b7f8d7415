"""One start of vLLM: bringing it up under its keeper, checking its health, and ending it."""

import http.client
import os
import random
import socket
import subprocess
import sys
import threading
from contextlib import closing

import psutil

from pagemill.errors import SetupError, UsageError
from pagemill.serving.launcher import diagnosis, environment, processes
from pagemill.serving.launcher.folder import HOST, ServerFolder, State

LINGER_VARIABLE = "PAGEMILL_VLLM_LINGER"
LINGER_SECONDS = 30
# Below the ports that systems give to outgoing connections, which could take it during a restart.
PORTS = range(20000, 32000)


def start(folder: ServerFolder, state: State) -> None:
    """Under the control lock, and after `stop`."""
    if not _is_free(state.port):
        raise SetupError(
            f"Port {state.port} is taken by another program. Choose another with --port or, if "
            f"that is a vLLM server, use it with --server http://{HOST}:{state.port}/v1."
        )
    keeper = [sys.executable, "-P", "-m", f"{__package__}.keeper", str(folder.path), _linger()]
    # The served name is the user's --model, which may be the URL that the weights were copied from.
    inherited = environment.inherited(os.environ, (w for w in state.command if w != state.model))
    lock = folder.lock("keeper")
    if not lock:
        raise SetupError(f"The last vLLM cannot be stopped. Its ids are in {folder.processes}.")
    state.start += 1
    folder.write_state(state)
    if folder.log.exists():
        folder.log.replace(folder.log.with_suffix(".previous.log"))
    with lock, folder.log.open("ab") as log:
        process = subprocess.Popen(
            [*keeper, *state.command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=inherited | state.environment | {"VLLM_API_KEY": state.api_key},
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    processes.record(folder.processes, [psutil.Process(process.pid)])
    threading.Thread(target=process.wait, name="vllm-keeper-reaper", daemon=True).start()


def stop(folder: ServerFolder, grace: float) -> None:
    """Under the control lock. Also clears away what a killed keeper has left."""
    while family := processes.recorded(folder.processes):
        processes.end(family, grace)
        if processes.recorded(folder.processes) & family:
            return  # stuck in the kernel, where nothing can end it
    folder.processes.unlink(missing_ok=True)


def is_healthy(port: int, timeout: float) -> bool:
    # http.client knows nothing of proxies.
    with closing(http.client.HTTPConnection(HOST, port, timeout=timeout)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def free_port() -> int:
    return next(filter(_is_free, random.SystemRandom().sample(PORTS, 1000)))


def failure(folder: ServerFolder, state: State, what: str, otherwise: str = "") -> SetupError:
    log = folder.log_end()
    for secret in filter(None, (state.api_key, os.environ.get("HF_TOKEN"))):
        log = log.replace(secret, "***")
    lines = diagnosis.tail(log)
    parts = ["\n  ".join([f"vLLM {what}. Its log, {folder.log}, ends:", *lines])]
    if (error := diagnosis.first_error(log)) and error[:100] not in "\n".join(lines):
        parts.append(f"Its first error was: {error}")
    advice = diagnosis.advice(log, state.memory_utilization)
    parts.append(advice or otherwise or "`pagemill doctor` checks the set-up.")
    return SetupError("\n".join(parts))


def _linger() -> str:
    value = os.environ.get(LINGER_VARIABLE) or str(LINGER_SECONDS)
    try:
        float(value)
    except ValueError:
        raise UsageError(f"{LINGER_VARIABLE} must be a number of seconds, not {value!r}.") from None
    return value


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
