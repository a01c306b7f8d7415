import asyncio
import os
import signal
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import psutil
import pytest

from pagemill.errors import PageError, SetupError
from pagemill.pdf.pool import Pool
from pagemill.settings import Limits


@pytest.fixture(autouse=True)
def importable(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    monkeypatch.chdir(tmp_path)  # for core dumps


@pytest.mark.parametrize(
    ("job", "limits", "reason"),
    [
        ("abort", {}, "crashed on it"),
        ("hang", {"max_page_seconds": 0.2}, "more than 0.2 s"),
        ("balloon", {"max_page_memory_mb": 200}, "more than 200 MB"),
    ],
)
async def test_a_process_that_misbehaves_is_ended_and_replaced(job, limits, reason):
    # The short time limit must not apply to the sound jobs, which a busy machine may delay.
    current = SimpleNamespace(**Limits(**limits | {"max_page_seconds": 120}).model_dump())
    async with Pool("misbehaving", 1, current) as pool:
        first = await pool.run("pid")
        with mock.patch.dict(vars(current), limits), pytest.raises(PageError, match=reason):
            await pool.run(job)
        second = await pool.run("pid")
        assert second != first
        assert not psutil.pid_exists(first)
    assert not psutil.pid_exists(second)


async def test_an_error_costs_only_its_job():
    async with Pool("misbehaving", 1, Limits()) as pool:
        before = await pool.run("pid")
        with pytest.raises(PageError, match="odd page"):
            await pool.run("raise")
        assert await pool.run("pid") == before


async def test_a_process_killed_from_outside_costs_nothing():
    async with Pool("misbehaving", 1, Limits()) as pool:
        os.kill(first := await pool.run("pid"), signal.SIGKILL)
        assert await pool.run("pid") != first


async def test_a_cancelled_jobs_answer_reaches_no_other_job():
    async with Pool("misbehaving", 1, Limits()) as pool:
        await pool.run("pid")
        job = asyncio.create_task(pool.run("raise"))
        await asyncio.sleep(0)
        job.cancel()
        assert isinstance(await pool.run("pid"), int)


async def test_a_broken_install_is_the_set_ups_fault():
    async with Pool("no_such_module", 1, Limits()) as pool:
        with pytest.raises(SetupError, match="no_such_module"):
            await pool.run("pid")


@pytest.mark.parametrize(("patience", "processes"), [(0, 2), (600, 1), (1e-9, 2)])
async def test_a_second_process_starts_once_patience_is_spent(patience, processes):
    async with Pool("misbehaving", 2, Limits(), patience) as pool:
        assert len(set(await asyncio.gather(pool.run("pid"), pool.run("pid")))) == processes


async def test_a_job_that_hangs_holds_up_the_next_only_while_patience_lasts():
    async with Pool("misbehaving", 2, Limits(max_page_seconds=600), patience=0.1) as pool:
        hanging = asyncio.create_task(pool.run("hang"))
        await asyncio.sleep(0)
        assert psutil.pid_exists(await pool.run("pid"))
        assert not hanging.done()
        hanging.cancel()
        await asyncio.wait([hanging])
