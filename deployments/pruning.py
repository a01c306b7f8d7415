"""Keeps the local server's history bounded, also in the middle of a run that lasts for days.

Prefect's own vacuum deletes only finished top-level runs, and only by age. SQLite reuses the
pages that are freed here, so the file stops growing.
"""

import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True)
class Retention:
    batches: int = 5
    batch_seconds: int = 60  # a coordinator must have time to read how its batch ended
    runs: int = 200  # of each deployment, so that a busy schedule pushes out no other run
    days: int = 30
    logs: int = 50_000
    events: int = 20_000


FINISHED = "state_type IN ('COMPLETED', 'FAILED', 'CRASHED', 'CANCELLED')"

OLD_BATCHES = f"""
    SELECT id FROM (
        SELECT flow_run.id, state_timestamp FROM flow_run JOIN flow ON flow.id = flow_id
        WHERE flow.name = 'batch' AND {FINISHED}
        ORDER BY state_timestamp DESC LIMIT -1 OFFSET :batches
    ) WHERE state_timestamp < datetime('now', -:batch_seconds || ' seconds')
"""

OLD_RUNS = f"""
    SELECT id FROM (
        SELECT id, row_number() OVER (
            PARTITION BY flow_id, deployment_id ORDER BY state_timestamp DESC
        ) AS place
        FROM flow_run WHERE parent_task_run_id IS NULL AND {FINISHED}
    ) WHERE place > :runs
    UNION
    SELECT id FROM flow_run
    WHERE parent_task_run_id IS NULL AND state_type != 'SCHEDULED'
        AND state_timestamp < datetime('now', -:days || ' days')
        AND ({FINISHED} OR NOT EXISTS (  -- a run that was killed, and has been silent since
            SELECT 1 FROM event_resources WHERE resource_id = 'prefect.flow-run.' || flow_run.id
                AND occurred > datetime('now', '-1 day')
        ))
"""

CHILDREN = """
    SELECT flow_run.id FROM flow_run JOIN task_run ON task_run.id = parent_task_run_id
    WHERE task_run.flow_run_id = ?
"""


def prune(database: sqlite3.Connection, keep: Retention) -> None:
    for query in (OLD_BATCHES, OLD_RUNS):
        for (run,) in database.execute(query, vars(keep)).fetchall():
            _delete_run(database, run)
    for table, column, count in (
        ("log", "timestamp", keep.logs),
        ("events", "occurred", keep.events),
    ):
        query = f"SELECT {column} FROM {table} ORDER BY {column} DESC LIMIT 1 OFFSET ?"
        if newest_to_go := database.execute(query, (count,)).fetchone():
            with database:
                database.execute(f"DELETE FROM {table} WHERE {column} <= ?", newest_to_go)
                if table == "events":
                    database.execute(
                        "DELETE FROM event_resources WHERE occurred <= ?", newest_to_go
                    )


def _delete_run(database: sqlite3.Connection, run: str) -> None:
    """One short transaction a run, so that requests for slots are not kept waiting."""
    for (child,) in database.execute(CHILDREN, (run,)).fetchall():
        _delete_run(database, child)
    events = "SELECT event_id FROM event_resources WHERE resource_id = 'prefect.flow-run.' || ?"
    with database:
        database.execute(f"DELETE FROM events WHERE id IN ({events})", (run,))
        database.execute(f"DELETE FROM event_resources WHERE event_id IN ({events})", (run,))
        for table in ("log", "artifact", "artifact_collection"):
            database.execute(f"DELETE FROM {table} WHERE flow_run_id = ?", (run,))
        database.execute("DELETE FROM flow_run WHERE id = ?", (run,))  # with task runs and states
