import uuid

from prefect import flow
from prefect.client.orchestration import get_client
from prefect.states import Completed, Running

from pagemill.config.credentials import Credentials
from pagemill.config.recipe import Recipe
from pagemill.orchestration import work_pool
from pagemill.pipeline.delegation import RemoteBatch
from pagemill.pipeline.run import Progress, Run
from pagemill.settings import Settings
from pagemill.sources import Source
from pagemill.workspace.batches import Manifest
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store


@flow(name="batch")
def stand_in():
    pass


async def test_only_our_older_completed_batches_go(pagemill_home, tmp_path, monkeypatch):
    monkeypatch.setattr(work_pool, "KEPT_BATCHES", 1)
    name, settings = uuid.uuid4().hex, Settings()
    source = Source("/a.pdf", "a.pdf")
    entry = Entry(source=source, name="a.pdf", number=0, markdown="a.md", run=1, status="pending")
    manifest = Manifest(run=1, number=1, recipe=Recipe(), settings={}, entries=[entry])
    with pagemill_home.start().in_use():
        async with get_client() as client:
            await client.create_deployment(await client.create_flow(stand_in), name)
            ours, theirs = (
                work_pool.WorkPool(
                    client,
                    name,
                    Run(Store(str(path), settings), settings, Credentials(), Progress()),
                )
                for path in (tmp_path / "ours", tmp_path / "theirs")
            )
            batches = [RemoteBatch(manifest) for _ in range(4)]
            for pool, batch in zip([theirs, ours, ours, ours], batches, strict=True):
                await pool.submit(batch)
                await client.set_flow_run_state(batch.flow_run, Running(), force=True)
            for batch in batches[:3]:
                await client.set_flow_run_state(batch.flow_run, Completed(), force=True)
            await ours.prune()
            await ours.follow(batches)
    assert ["lost" in batch.message for batch in batches] == [False, True, False, False]
