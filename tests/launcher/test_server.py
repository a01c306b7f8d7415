"""The managed server's life, with real processes and a `vllm` that runs the simulator."""

import asyncio
import os
import signal
import socket
import sys
from types import SimpleNamespace

import aiohttp
import pytest

from pagemill.errors import SetupError
from pagemill.serving.launcher import server as server_module
from pagemill.serving.launcher.flags import RAY_LIMIT
from pagemill.settings import DEFAULT_MODEL
from tests.support import fake_vllm

pytestmark = pytest.mark.slow

A_RUN = """
import asyncio, sys
from pagemill.engines.vlm.profiles import find_profile
from pagemill.serving.launcher.server import ManagedServer
from pagemill.settings import DEFAULT_MODEL, Settings

async def main():
    settings = Settings(vllm_command=sys.argv[1])
    async with ManagedServer(DEFAULT_MODEL, find_profile(DEFAULT_MODEL), settings):
        print("ready", flush=True)
        await asyncio.sleep(300)

asyncio.run(main())
"""


async def ask(server, key=None):
    body = {"model": DEFAULT_MODEL, "messages": [{"role": "user", "content": "Hello"}]}
    headers = {"Authorization": f"Bearer {key or server.api_key}"}
    async with aiohttp.request(
        "POST", f"{server.url}/chat/completions", json=body, headers=headers
    ) as response:
        return response.status


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.05)


async def killed_run(vllm):
    run = await asyncio.create_subprocess_exec(
        sys.executable, "-c", A_RUN, vllm.command, stdout=asyncio.subprocess.PIPE
    )
    assert await run.stdout.readline() == b"ready\n"
    run.kill()
    await run.wait()


@pytest.mark.parametrize(("version", "has_cap"), [("0.11.0", False), ("0.35.0", True)])
async def test_it_serves_on_loopback_behind_a_key(
    fake, managed, said, monkeypatch, version, has_cap
):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:9")
    for name in ("PREFECT_API_KEY", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, "a secret")
    vllm = fake(version=version)
    async with managed(vllm, tensor_parallel_size=2, vllm_args=["--enforce-eager"]) as server:
        assert (await ask(server), await ask(server, "wrong")) == (200, 401)
        assert server.api_key not in str([said, *(p.cmdline() for p in vllm.survivors())])
        assert await server.recover(hung=False, progressed=False) is False
    (start,) = vllm.starts
    arguments = " ".join(start["arguments"])
    assert "--host 127.0.0.1" in arguments
    assert arguments.endswith("--tensor-parallel-size 2 --enforce-eager")
    assert ("--max-num-queued-reqs" in arguments) == ("--stream-interval" in arguments) == has_cap
    assert start["environment"]["VLLM_NO_USAGE_STATS"] == "1"
    assert [name for name, text in start["environment"].items() if text == "a secret"] == [
        "HF_TOKEN"
    ]
    assert start["middleware"] == ["RequireKey"]


@pytest.mark.parametrize(("wrapper", "is_guarded"), [("env", True), ("env -u PYTHONPATH", False)])
async def test_the_guard_goes_through_a_wrapper_or_the_run_says_so(
    fake, managed, said, wrapper, is_guarded
):
    vllm = fake()
    vllm.command = f"{wrapper} {vllm.command}"
    async with managed(vllm, vllm_args=["--middleware", "json.JSONDecoder"]) as server:
        assert await ask(server) == 200
    assert vllm.starts[0]["middleware"] == ["RequireKey"] * is_guarded + ["JSONDecoder"]
    assert ("/invocations" in str(said)) != is_guarded


async def test_runs_share_one_server_and_the_last_stops_it(fake, managed, said):
    vllm = fake()
    first, second = managed(vllm), managed(vllm, max_model_len=12000)
    await asyncio.gather(first.__aenter__(), second.__aenter__())
    with pytest.raises(SetupError, match=f"Another run is serving {DEFAULT_MODEL}"):
        await managed(vllm, "another/model").__aenter__()
    await first.__aexit__()
    assert await ask(second) == 200
    await second.__aexit__()
    assert len(vllm.starts) == 1
    assert "keeps the flags" in str(said)


async def test_a_run_that_follows_a_killed_one_finds_the_model_loaded(fake, managed):
    vllm = fake()
    await killed_run(vllm)
    async with managed(vllm) as server:
        assert await ask(server) == 200
    assert len(vllm.starts) == 1


async def test_the_server_stops_by_itself_after_its_last_run_is_killed(fake, home, monkeypatch):
    monkeypatch.setenv("PAGEMILL_VLLM_LINGER", "0.5")
    vllm = fake()
    await killed_run(vllm)
    await until(lambda: not vllm.survivors())
    assert len(vllm.starts) == 1


@pytest.mark.parametrize("keeper_too", [False, True])
async def test_what_a_killed_run_left_gives_way_to_another_model(fake, managed, home, keeper_too):
    vllm = fake()
    await killed_run(vllm)
    keeper, *others = vllm.starts[0]["pids"]
    if keeper_too:
        record = next(home.glob("vllm/*/processes.json"))
        await until(lambda: str(others[0]) in record.read_text())
        os.kill(keeper, signal.SIGKILL)
    async with managed(vllm, "another/model"):
        assert [process.pid for process in vllm.survivors()] == vllm.starts[1]["pids"]


async def test_an_exit_at_the_start_shows_the_log_and_advice(fake, managed):
    log = "ValueError: No available memory for the cache blocks.\n" + "Traceback line\n" * 40
    vllm = fake(lives=[{"log": log + "The last line", "exit": 3}])
    with pytest.raises(SetupError) as error:
        await managed(vllm).__aenter__()
    for part in ("The last line", "status 3", "first error was: ValueError", "--max-model-len"):
        assert part in str(error.value)
    assert len(vllm.starts) == 1


async def test_what_cannot_start_is_refused_with_the_cause(fake, managed):
    with pytest.raises(SetupError, match="does not know --swap-space 4"):
        await managed(fake(), vllm_args=["--swap-space", "4"]).__aenter__()
    with pytest.raises(SetupError, match=r"0\.1\.2 is too old"):
        await managed(fake(version="0.1.2")).__aenter__()
    with pytest.raises(SetupError, match="no model folder"):
        await managed(fake(), "./no/such/model").__aenter__()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="taken"):
        await managed(fake(), port=taken.getsockname()[1]).__aenter__()


@pytest.mark.parametrize("loading", ["log", "download"])
async def test_a_slow_start_that_shows_progress_is_waited_for(fake, managed, monkeypatch, loading):
    if loading == "download" and sys.platform != "linux":
        pytest.skip("only Linux counts a process's writes")
    vllm = fake(lives=[{"load_seconds": 4, "loading": loading}])
    monkeypatch.setattr(server_module, "clock", SimpleNamespace(now=vllm.loading_clock))
    async with managed(vllm, max_server_ready_timeout=2.5) as server:
        assert await ask(server) == 200


async def test_a_start_that_only_repeats_itself_times_out(fake, managed):
    vllm = fake(lives=[{"load_seconds": 300, "loading": "repeat"}])
    with pytest.raises(SetupError, match="no progress for 2 s"):
        await managed(vllm, max_server_ready_timeout=2).__aenter__()


async def test_an_interrupted_start_leaves_nothing(fake, managed):
    vllm = fake(lives=[{"load_seconds": 300}])
    entering = asyncio.create_task(managed(vllm).__aenter__())
    await until(lambda: vllm.starts)
    entering.cancel()
    with pytest.raises(asyncio.CancelledError):
        await entering
    assert not vllm.survivors()


@pytest.mark.parametrize("overload", [True, False])
async def test_one_crash_is_one_restart_however_many_ask(fake, managed, overload):
    last_words = fake_vllm.OUT_OF_MEMORY if overload else "Segmentation fault"
    vllm = fake(lives=[{"die_after": 0, "last_words": last_words}, {}])
    async with managed(vllm) as first, managed(vllm) as second, managed(vllm) as late:
        address = (first.url, first.api_key)
        assert await ask(first) == 500
        askers = [server.recover(hung=False, progressed=False) for server in (first, first, second)]
        assert await asyncio.gather(*askers) == [overload] * 3
        assert await late.recover(hung=True, progressed=False) is overload
        assert ((first.url, first.api_key), await ask(second)) == (address, 200)
        assert await first.recover(hung=False, progressed=True) is False
    assert len(vllm.starts) == 2


async def test_a_hung_engine_that_ignores_signals_is_replaced(fake, managed):
    vllm = fake(lives=[{"hang_after": 0, "stubborn": True}, {"exit": 1}, {}])
    async with managed(vllm) as server:
        await server.recover(hung=True, progressed=False)
        assert await ask(server) == 200
        assert [process.pid for process in vllm.survivors()] == vllm.starts[2]["pids"]


async def test_restarts_are_limited_by_lack_of_progress_alone(fake, managed, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_RESTARTS", 2)
    vllm = fake()
    async with managed(vllm) as server:
        for progressed in (True, True, True, False):
            os.kill(vllm.starts[-1]["pids"][1], signal.SIGKILL)
            await server.recover(hung=False, progressed=progressed)
        with pytest.raises(SetupError, match="no page was answered in 2 restarts"):
            await server.recover(hung=True, progressed=False)
    assert len(vllm.starts) == 5


async def test_rays_limit_is_set_then_raised_then_avoided(fake, managed, said):
    at_start = {"log": fake_vllm.RAY_LIMIT, "exit": 1}
    vllm = fake(lives=[at_start, {"die_after": 0, "last_words": fake_vllm.RAY_LIMIT}, {}])
    ray = ["--distributed-executor-backend", "ray"]
    async with managed(vllm, pipeline_parallel_size=12, vllm_args=ray) as server:
        assert await ask(server) == 500
        assert await server.recover(hung=False, progressed=False) is False
        assert await ask(server) == 200
    launches = [(start["environment"][RAY_LIMIT], start["arguments"][-1]) for start in vllm.starts]
    assert launches == [("24", "ray"), ("96", "ray"), ("96", "mp")]
    assert "RayCgraph" not in str(said)
