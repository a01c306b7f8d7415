"""What each run was asked to do, and how it went over time."""

import time
from typing import Any

from msgspec import Struct

from pagemill.config.recipe import Recipe
from pagemill.settings import Settings
from pagemill.workspace import segments
from pagemill.workspace.store import Store

_FOLDER = "state/runs"
_LAST = "state/last-run.json"


class RunRecord(Struct, frozen=True, kw_only=True):
    number: int
    started: float  # Unix time
    recipe: Recipe
    settings: dict[str, Any]  # of the last conversion, which `retry` starts from


class Sample(Struct, frozen=True, omit_defaults=True, gc=False):
    """One process's view at one moment. `pages` and `tokens` count from its start."""

    time: float
    process: str
    pages: int = 0
    tokens: int = 0
    window: int = 0
    in_flight: int = 0
    running: int | None = None  # the servers' own gauges, if they have any
    waiting: int | None = None
    down: int = 0  # servers that do not answer


def last_run(store: Store) -> RunRecord | None:
    return store.read_json(_LAST, RunRecord)


def settings_for_reading(store: Store, given: Settings) -> Settings:
    """The inputs are reached as the last conversion reached them, unless `given` says otherwise."""
    last = last_run(store)
    return Settings.restored((last.settings if last else {}) | given.saved() | {"work_pool": None})


def begin_run(store: Store, number: int, recipe: Recipe, settings: dict[str, Any]) -> None:
    record = RunRecord(number=number, started=time.time(), recipe=recipe, settings=settings)
    store.write_json(_LAST, record)


def timeline_log(store: Store, run: int) -> segments.Log:
    return segments.Log(store, f"{_FOLDER}/{run:06d}")


def read_timeline(store: Store, run: int) -> list[Sample]:
    found = segments.read_folder(store, f"{_FOLDER}/{run:06d}").values()
    samples = {sample for data in found for sample in segments.decode(data, Sample)}
    return sorted(samples, key=lambda sample: sample.time)
