"""Whose flow runs a dead journal may mark as crashed."""

import asyncio
import uuid

import pytest
from prefect import flow, task
from prefect.client.orchestration import get_client
from prefect.states import Pending, Running, Scheduled

from pagemill.orchestration.journal import Journal, journal
from pagemill.orchestration.slots.lifecycle import ensure_limit
from pagemill.orchestration.slots.limit import Limit
from pagemill.settings import SlotSettings


@flow
def some_flow():
    pass


@task
def some_task():
    pass


@pytest.fixture(autouse=True)
def connected(pagemill_home, tmp_path, monkeypatch):
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path))
    monkeypatch.setattr("pagemill.orchestration.journal._SCAN_SECONDS", 0.2)
    with pagemill_home.start().in_use():
        yield


async def limit_status(tag):
    async with get_client() as client:
        return await Limit(client, tag).read()


async def open_task(client, run):
    created = await client.create_task_run(some_task, run.id, uuid.uuid4().hex, state=Running())
    return created.id


async def test_a_deployments_run_is_left_to_its_worker_and_a_retry_to_itself(tmp_path):
    async with get_client() as client:
        deployment = await client.create_deployment(await client.create_flow(some_flow), "d")
        run = await client.create_flow_run_from_deployment(deployment, state=Pending())
        await client.set_flow_run_state(run.id, Running(), force=True)
        async with journal() as dead:
            dead.note("flow", "", str(uuid.uuid4()))  # lost with the database
            await asyncio.sleep(0.05)  # files' times are coarse
            dead.note("flow", "", str(run.id))
            old = await open_task(client, run)
            await client.set_flow_run_state(run.id, Scheduled(), force=True)
            await client.set_flow_run_state(run.id, Running(), force=True)
            new = await open_task(client, run)

        async with journal(), asyncio.timeout(120):
            while dead.folder.exists():
                await asyncio.sleep(0.1)
        assert (await client.read_flow_run(run.id)).state.is_running()
        assert (await client.read_task_run(old)).state.is_crashed()
        assert (await client.read_task_run(new)).state.is_running()
    assert not list((tmp_path / "journals").iterdir())


async def test_a_dead_runs_slots_are_freed_before_their_lease_expires(pagemill_home, tag):
    await ensure_limit(SlotSettings(gpu_tag=tag))
    holder = {"type": "task_run", "id": str(uuid.uuid4())}
    lease = {"names": [f"tag:{tag}"], "slots": 4, "lease_duration": 3600, "holder": holder}
    pagemill_home.api("POST", "/v2/concurrency_limits/increment-with-lease", lease)
    async with journal() as dead:
        dead.note("holder", tag, holder["id"])
        (dead.folder / "left by another release").mkdir()
        assert (await limit_status(tag)).active_slots == 4

    async with journal(), asyncio.timeout(120):
        while dead.folder.exists():
            await asyncio.sleep(0.1)
    assert (await limit_status(tag)).active_slots == 0


def test_entries_have_the_file_names_of_release_0_1(tmp_path):
    (tmp_path / "notice=gpu=a").touch()
    notes = Journal(tmp_path)
    notes.note("canary", "gpu", "b")
    assert notes.entries("claim") == [("gpu", "a")]
    assert (tmp_path / "witness=gpu=b").exists()


async def test_the_limit_is_created_once_and_a_live_value_stands(tag):
    assert await limit_status(tag) is None
    racers = [ensure_limit(SlotSettings(gpu_tag=tag)) for _ in range(4)]
    assert await asyncio.gather(*racers) == [512] * 4
    assert await ensure_limit(SlotSettings(gpu_tag=tag, gpu_limit=7)) == 7
    assert await ensure_limit(SlotSettings(gpu_tag=tag)) == 7
    status = await limit_status(tag)
    assert (status.limit, status.active_slots) == (7, 0)
