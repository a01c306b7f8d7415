import time

import pytest

from pagemill.config.recipe import Recipe
from pagemill.pipeline.delegation import RemoteBatch, originals_and_copies
from pagemill.pipeline.run import Progress
from pagemill.settings import OutputSettings
from pagemill.sources import Source
from pagemill.workspace import batches
from pagemill.workspace.batches import Heartbeat, Manifest
from pagemill.workspace.checkpoints import COMPACTED
from pagemill.workspace.ledger import Entry
from pagemill.workspace.store import Store

MANIFEST = Manifest(run=1, number=1, recipe=Recipe(), settings={}, entries=[])


@pytest.mark.parametrize(
    ("stage", "heartbeat", "seconds", "verdict"),
    [
        ("queued", None, 3600, "wait"),
        ("taken", None, 50, "wait"),
        ("taken", None, 70, "lost"),
        ("taken", Heartbeat(beat=3), 20, "wait"),
        ("taken", Heartbeat(beat=3), 40, "lost"),
        ("taken", Heartbeat(beat=3, ended=True), 2, "lost"),
        ("taken", Heartbeat(beat=3, ended=True, error="bad key"), 2, "fatal"),
        ("gone", Heartbeat(beat=3, ended=True, finished=True), 2, "finished"),
        ("gone", Heartbeat(beat=3), 4, "wait"),
        ("gone", Heartbeat(beat=3), 10, "lost"),
        ("gone", None, 2, "lost"),
        ("failed", None, 2, "fatal"),
    ],
)
def test_the_verdict_on_a_batch(stage, heartbeat, seconds, verdict):
    batch = RemoteBatch(MANIFEST, stage=stage)
    for _ in range(seconds // 2):
        batch.update(heartbeat, 2, Progress())
    assert batch.verdict == verdict


def test_a_coordinator_that_slept_blames_no_worker():
    batch = RemoteBatch(MANIFEST, stage="taken", heartbeat=Heartbeat(beat=1))
    batch.update(Heartbeat(beat=1), 3600, Progress())
    assert batch.verdict == "wait"


def test_only_listed_objects_with_one_etag_and_size_are_copies():
    sources = [
        Source("s3://b/a", "a", "etag", 5),
        Source("s3://b/copy", "copy", "etag", 5),
        Source("s3://b/longer", "longer", "etag", 6),
        Source("s3://b/z.zip::m", "m", "etag", 5, archive="s3://b/z.zip"),
        Source("/disk/a", "disk", "etag", 5),
    ]
    entries = [
        Entry(source=source, name=source.name, number=0, markdown="", run=1, status="pending")
        for source in sources
    ]
    originals, copies = originals_and_copies(entries)
    assert ([entry.name for entry in copies], len(originals)) == (["copy"], 4)


def test_a_worker_that_wakes_after_its_batch_was_taken_back_replaces_nothing(tmp_path, monkeypatch):
    store = Store(str(tmp_path), OutputSettings())
    batches.grant(store, MANIFEST.name)
    zombie = batches.PermittedStore(str(tmp_path), OutputSettings(), MANIFEST.name)
    names = ["markdown/a.md", f"state/pages/ab/abc/{COMPACTED}"]
    for name in names:
        zombie.write(name, b"old")
    batches.recall(store)
    later = time.time() + 10
    monkeypatch.setattr(time, "time", lambda: later)
    for name in names:
        store.write(name, b"new")
        with pytest.raises(batches.Recalled):
            zombie.write(name, b"old")
        assert store.read(name) == b"new"
    zombie.write("state/pages/ab/abc/0123.seg", b"pages that it has paid for")
