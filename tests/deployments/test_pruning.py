"""Prunes a copy of what a real server recorded."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pagemill.deployments import server_database
from pagemill.deployments.pruning import Retention, prune
from tests.support.prefect_server import Home, eventually

HISTORY = """
from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact

@task
def page():
    get_run_logger().warning("a page")

@flow(flow_run_name="{name}")
def batch(name, then=None):
    page(), page()
    create_markdown_artifact("done", key=name)
    if then:
        then()

def die():
    import os
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    EventsWorker.drain_all(), APILogWorker.drain_all()
    os._exit(0)

@flow(flow_run_name="{name}")
def convert(name, batches):
    for number in range(batches):
        batch(f"{name}-{number}")
    if name == "live":
        batch("live-open", lambda: die())

convert("old", 1)
convert("new", 0)
convert("live", 3)
"""
EVERYTHING = {"old", "old-0", "new", "live", "live-0", "live-1", "live-2", "live-open"}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("history"))
    try:
        environment = home.environment | home.start().environment
        subprocess.run([sys.executable, "-c", HISTORY], env=environment, check=True)
        done = {
            "task_runs": {"state": {"type": {"any_": ["COMPLETED"]}}, "name": {"like_": "page"}}
        }
        eventually(lambda: home.api("POST", "/task_runs/count", done) == 10)
    finally:
        home.stop()
    return home.folder.database


@pytest.fixture
def database(recorded):
    with closing(sqlite3.connect(":memory:")) as copy:
        with closing(server_database.connect(recorded)) as original:
            original.backup(copy)
        copy.execute("PRAGMA foreign_keys = ON")
        yield copy


def column(database, query):
    return {value for (value,) in database.execute(query)}


def runs(database):
    """The runs' names, once it is sure that they have their rows, and that no other run has."""
    ids = column(database, "SELECT id FROM flow_run")
    for table in ("log", "flow_run_state"):
        assert column(database, f"SELECT flow_run_id FROM {table}") == ids
    for table in ("task_run", "artifact", "artifact_collection"):
        assert column(database, f"SELECT flow_run_id FROM {table}") <= ids
    tasks = column(database, "SELECT id FROM task_run")
    assert column(database, "SELECT task_run_id FROM task_run_state") == tasks
    resources = "SELECT substr(resource_id, 18) FROM {} WHERE resource_id LIKE 'prefect.flow-run.%'"
    assert column(database, resources.format("events")) == ids
    events = column(database, "SELECT id FROM events")
    assert column(database, "SELECT event_id FROM event_resources") == events
    return column(database, "SELECT name FROM flow_run")


def age(database, days):
    earlier = f"datetime({{0}}, '-{days} days') || substr({{0}}, 20)"
    database.execute(f"UPDATE flow_run SET state_timestamp = {earlier.format('state_timestamp')}")
    database.commit()


def test_fresh_history_is_left_alone(database):
    prune(database, Retention(batches=0, batch_seconds=3600))
    assert runs(database) == EVERYTHING


def test_finished_batches_go_while_their_run_goes_on(database):
    age(database, 1)
    prune(database, Retention(batches=2))
    assert runs(database) == EVERYTHING - {"old-0", "live-0"}
    assert len(column(database, "SELECT id FROM task_run WHERE name LIKE 'page%'")) == 6


def test_the_oldest_finished_runs_go_with_their_batches(database):
    prune(database, Retention(runs=1))
    assert runs(database) == EVERYTHING - {"old", "old-0"}


def test_an_old_unfinished_run_goes_only_when_it_is_silent(database):
    age(database, 31)
    prune(database, Retention())
    assert runs(database) == EVERYTHING - {"old", "old-0", "new"}
    database.execute("UPDATE event_resources SET occurred = datetime(occurred, '-2 days')")
    prune(database, Retention())
    assert column(database, "SELECT name FROM flow_run") == set()


def test_logs_and_events_are_capped(database):
    newest = column(database, "SELECT id FROM log ORDER BY timestamp DESC LIMIT 4")
    prune(database, Retention(logs=4, events=3))
    assert column(database, "SELECT id FROM log") == newest
    events = column(database, "SELECT id FROM events")
    assert len(events) == 3
    assert column(database, "SELECT event_id FROM event_resources") == events
