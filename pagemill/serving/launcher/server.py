"""A run's share of the machine's vLLM server.

No run owns the server. Whichever holds the control lock starts, restarts or stops it, and the
count of starts in the shared state keeps two runs from restarting it for one failure.
"""

import asyncio
import hashlib
import logging
import os
import subprocess
import sys
import threading
from contextlib import AbstractAsyncContextManager
from typing import IO, TYPE_CHECKING, Self

import psutil

from pagemill.common import clock, loopback
from pagemill.errors import SetupError, UsageError
from pagemill.serving.launcher import diagnosis, flags, keeper
from pagemill.serving.launcher.folder import ServerFolder, State, locked
from pagemill.serving.launcher.plan import plan
from pagemill.settings import Settings

if TYPE_CHECKING:
    from pagemill.engines.vlm.profiles import Profile

log = logging.getLogger(__name__)


MAX_RESTARTS = 5  # in a row, with no page answered between them
STOP_SECONDS = 15
KILL_SECONDS = 2  # for an engine that is dead or hung, and has nothing to finish
HEALTH_SECONDS = 20
REPORT_SECONDS = 30

LINGER_VARIABLE = "PAGEMILL_VLLM_LINGER"
LINGER_SECONDS = 30


class ManagedServer:
    """Entering starts or joins the server. `url` and `api_key` hold across its restarts."""

    def __init__(self, model: str, profile: "Profile", settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._flags = flags.wanted(profile, settings)
        self._folder = ServerFolder.of(settings.port)
        self._share: IO[bytes] | None = None
        self._state: State  # of the start that this run uses, or waits for
        self._served = 0  # the last start that this run found healthy
        self._recovering = asyncio.Lock()
        self._restarts = 0  # since a page was last answered

    @property
    def url(self) -> str:
        return f"http://{loopback.HOST}:{self._state.port}/v1"

    @property
    def api_key(self) -> str:
        return self._state.api_key

    async def __aenter__(self) -> Self:
        try:
            async with self._control():
                await self._start_or_join()
            while not await self._comes_up():
                async with self._control():
                    if not self._was_restarted():
                        if self._state.ray_failures > 1 or not self._hit_ray_limit():
                            raise self._failure("exited as it started")
                        await self._restart("stopped")
                    self._state = self._current()
        except BaseException:
            await self.__aexit__()
            raise
        log.info(f"vLLM is ready at {self.url}.")
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._share:
            return
        # First, so that the keeper stops the server if this is interrupted.
        self._share.close()
        self._share = None
        async with self._control():
            if not self._folder.is_held("shares"):
                await asyncio.to_thread(_stop, self._folder, STOP_SECONDS)

    async def recover(self, *, hung: bool, progressed: bool) -> bool:
        """Returns when the server is healthy, after a restart if its engine was dead or hung.

        `progressed` says whether a page was answered since the last call. The result says
        whether the engine ended in an overload, so that it should be sent less from now on.
        """
        if progressed:
            self._restarts = 0
        failed_start = self._served
        async with self._recovering:
            if self._served == failed_start and (hung or not await self._is_healthy()):
                await self._replace("hangs" if hung else "stopped")
            return self._state.overloaded >= failed_start

    async def _start_or_join(self) -> None:
        folder, state = self._folder, self._folder.read_state()
        place = os.path.abspath(self._model) if os.path.exists(self._model) else ""
        configuration = repr([self._model, place, self._settings.vllm_command, self._flags])
        digest = hashlib.sha256(configuration.encode()).hexdigest()
        in_use, alive = folder.is_held("shares"), folder.is_held("keeper")
        if state and in_use and state.model != self._model:
            raise SetupError(
                f"Another run is serving {state.model} on these GPUs. Wait for it to finish, "
                "choose other GPUs with CUDA_VISIBLE_DEVICES, or, if both models fit, give this "
                "run a --port of its own, and both runs a --gpu-memory-utilization."
            )
        self._share = folder.lock("shares", shared=True)
        if state and (in_use or (alive and state.digest == digest)):
            differs = (
                "" if state.digest == digest else " It keeps the flags that it was started with."
            )
            log.info(f"Joining the vLLM that already serves {state.model}.{differs}")
            self._state = state
            if not alive or self._hit_ray_limit() or diagnosis.engine_died(folder.log_end()):
                await self._restart("stopped")
                self._state = self._current()
            return
        await asyncio.to_thread(_stop, folder, STOP_SECONDS)
        self._state = await plan(self._model, self._flags, digest, self._settings)
        _start(folder, self._state)
        log.info(f"Its log is {folder.log}.")

    async def _replace(self, what: str) -> None:
        while True:
            self._restarts += 1
            if self._restarts > MAX_RESTARTS:
                raise self._failure(f"{what}, and no page was answered in {MAX_RESTARTS} restarts")
            async with self._control():
                if not self._was_restarted():
                    await self._restart(what)
                self._state = self._current()
            if await self._comes_up():
                log.info("vLLM is ready again.")
                return
            what = "exited as it started"
            await asyncio.sleep(self._restarts / 2)  # the driver may still be freeing memory

    async def _restart(self, what: str) -> None:
        """Under the control lock."""
        await asyncio.to_thread(_stop, self._folder, KILL_SECONDS)
        state, output = self._current(), self._folder.log_end()
        if diagnosis.hit_ray_limit(output):
            state.ray_failures += 1
            state.command, state.environment = flags.after_ray_failure(
                state.command,
                state.environment,
                failures=state.ray_failures,
                faulty=state.ray_is_faulty,
            )
            cure = "without Ray" if state.command[-1] == "mp" else "with a higher one"
            log.info(f"vLLM reached Ray's limit on batches in flight. Restarting it {cure}.")
        elif diagnosis.was_overloaded(output):
            state.overloaded = state.start
            log.info(f"vLLM {what} under too much load. Restarting it, to be sent less at once.")
        else:
            log.info(f"vLLM {what}. Restarting it; pages wait meanwhile.")
        _start(self._folder, state)

    async def _comes_up(self) -> bool:
        """False if it exits first. The time-out runs only while it shows no progress."""
        timeout = self._settings.max_server_ready_timeout
        began = moved = reported = clock.now()
        progress = None
        while not await asyncio.to_thread(loopback.answers, self._state.port, "/health", 2):
            async with self._control():
                if not self._folder.is_held("keeper") or self._was_restarted():
                    return False
            now = clock.now()
            if (latest := await asyncio.to_thread(self._progress)) != progress:
                progress, moved = latest, now
            elif now - moved > timeout:
                raise self._failure(
                    f"is not ready, and has shown no progress for {timeout:g} s",
                    "If it only needs longer, raise --max-server-ready-timeout.",
                )
            if now - reported > REPORT_SECONDS:
                reported = now
                last = "".join(diagnosis.tail(self._folder.log_end(), 1))
                log.info(f"vLLM is still starting after {now - began:.0f} s. {last[:160]}")
            await asyncio.sleep(min(0.1 + (now - began) / 20, 1))
        self._served = self._state.start
        return True

    def _progress(self) -> tuple[frozenset[str], int]:
        # vLLM logs nothing while it downloads a model, but writes megabytes.
        moved = keeper.bytes_moved(keeper.recorded(self._folder.processes))
        return diagnosis.distinct_lines(self._folder.log_end()), moved >> 22

    async def _is_healthy(self) -> bool:
        """Whether the engine answers, and no other run has restarted it meanwhile."""
        port = self._state.port
        healthy = await asyncio.to_thread(loopback.answers, port, "/health", HEALTH_SECONDS)
        return healthy and not self._was_restarted() and not self._hit_ray_limit()

    def _hit_ray_limit(self) -> bool:
        return diagnosis.hit_ray_limit(self._folder.log_end())

    def _was_restarted(self) -> bool:
        return self._current().start != self._state.start

    def _current(self) -> State:
        return self._folder.read_state() or self._state

    def _control(self) -> AbstractAsyncContextManager[None]:
        waiting = "Waiting for another run, which is starting or stopping vLLM."
        return locked(self._folder.path / "control.lock", waiting)

    def _failure(self, what: str, otherwise: str = "") -> SetupError:
        output = self._folder.log_end()
        for secret in filter(None, (self._state.api_key, os.environ.get("HF_TOKEN"))):
            output = output.replace(secret, "***")
        lines = diagnosis.tail(output)
        parts = ["\n  ".join([f"vLLM {what}. Its log, {self._folder.log}, ends:", *lines])]
        if (error := diagnosis.first_error(output)) and error[:100] not in "\n".join(lines):
            parts.append(f"Its first error was: {error}")
        advice = diagnosis.advice(output, self._state.memory_utilization)
        parts.append(advice or otherwise or "`pagemill doctor` checks the set-up.")
        return SetupError("\n".join(parts))


def _start(folder: ServerFolder, state: State) -> None:
    """Under the control lock, and after `_stop`."""
    if not loopback.is_free(state.port):
        raise SetupError(
            f"Port {state.port} is taken by another program. Choose another with --port or, if "
            f"that is a vLLM server, use it with --server http://{loopback.HOST}:{state.port}/v1."
        )
    launcher = [sys.executable, "-P", "-m", keeper.__name__, str(folder.path), _linger()]
    # The served name is the user's --model, which may be the URL that the weights were copied from.
    words = (word for word in state.command if word != state.model)
    inherited = flags.inherited_environment(os.environ, words)
    lock = folder.lock("keeper")
    if not lock:
        raise SetupError(f"The last vLLM cannot be stopped. Its ids are in {folder.processes}.")
    state.start += 1
    folder.write_state(state)
    if folder.log.exists():
        folder.log.replace(folder.log.with_suffix(".previous.log"))
    with lock, folder.log.open("ab") as output:
        process = subprocess.Popen(
            [*launcher, *state.command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=inherited | state.environment | {"VLLM_API_KEY": state.api_key},
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    keeper.record(folder.processes, [psutil.Process(process.pid)])
    threading.Thread(target=process.wait, name="vllm-keeper-reaper", daemon=True).start()


def _stop(folder: ServerFolder, grace: float) -> None:
    """Under the control lock. Also clears away what a killed keeper has left."""
    while family := keeper.recorded(folder.processes):
        keeper.end(family, grace)
        if keeper.recorded(folder.processes) & family:
            return  # stuck in the kernel, where nothing can end it
    folder.processes.unlink(missing_ok=True)


def _linger() -> str:
    value = os.environ.get(LINGER_VARIABLE) or str(LINGER_SECONDS)
    try:
        float(value)
    except ValueError:
        raise UsageError(f"{LINGER_VARIABLE} must be a number of seconds, not {value!r}.") from None
    return value
