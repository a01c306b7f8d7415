"""The local server's process and settings. It runs in its folder, on the socket it is handed."""

import asyncio
import gc
import json
import os
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from pagemill.common.home import NO_TELEMETRY
from pagemill.common.loopback import HOST
from pagemill.orchestration.server.connection import LOCAL_CLIENT
from pagemill.orchestration.server.state import Address, PrefectHome, prepare_database

IDLE_SECONDS = 600
CACHE_BYTES = 16_000_000  # for the whole process; Prefect lets each connection cache 80 MB

# Seconds. A task's ordinary changes of state are also kept as its states, and as events they
# would be most of the database.
SHORT_LIVED_EVENTS = {
    **{f"prefect.task-run.{state}": 60 for state in ("Pending", "Running", "Completed")},
    "prefect.flow-run.heartbeat": 3600,
    "prefect.artifact.updated": 3600,  # the progress bar
}


def main() -> None:
    gc.disable()  # until the server has started: collecting is a third of the cost of imports
    os.umask(0o077)
    folder = PrefectHome(Path.cwd())
    address = folder.read_address()
    if address is None:
        sys.exit("This server is started by `pagemill`, which gives it its address.")
    try:
        idle_seconds = float(os.environ.get("PAGEMILL_SERVER_IDLE_SECONDS") or IDLE_SECONDS)
    except ValueError:
        sys.exit("PAGEMILL_SERVER_IDLE_SECONDS must be a number of seconds.")
    os.environ.update(server_settings(folder, address))
    prepare_database(folder)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA soft_heap_limit = {CACHE_BYTES}")

    # Prefect reads its settings on import.
    from pagemill.orchestration.server.app import LocalServer

    listener = socket.socket(fileno=int(sys.argv[1]))
    asyncio.run(LocalServer(folder, address, idle_seconds).serve(listener))


def server_settings(folder: PrefectHome, address: Address) -> dict[str, str]:
    server = {
        "API_HOST": HOST,
        "API_PORT": str(address.port),
        "API_AUTH_STRING": address.secret,
        "API_CORS_ALLOWED_ORIGINS": address.ui_url,
        "UI_API_URL": "/api",
        "UI_STATIC_DIRECTORY": str(folder.path / "ui"),
        "UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "MEMO_STORE_PATH": str(folder.memo),
        # Leases kept in memory would be lost in a restart, and their slots with them.
        "CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        "TASKS_TAG_CONCURRENCY_SLOT_WAIT_SECONDS": "0.5",
        "EVENTS_RETENTION_PERIOD": "P1D",
        "EVENTS_PROACTIVE_GRANULARITY": "PT10S",
        "SERVICES_CANCELLATION_CLEANUP_LOOP_SECONDS": "60",
        "SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS": "60",
        "SERVICES_FOREMAN_LOOP_SECONDS": "30",
        "SERVICES_LATE_RUNS_LOOP_SECONDS": "30",
        "SERVICES_PAUSE_EXPIRATIONS_LOOP_SECONDS": "60",
        "SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "10",
        "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
        "SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
        "SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "2",
        "SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        "SERVICES_DB_VACUUM_LOOP_SECONDS": "60",
        "SERVICES_DB_VACUUM_BATCH_SIZE": "2000",
        "SERVICES_DB_VACUUM_RETENTION_PERIOD": "P30D",
        "SERVICES_DB_VACUUM_EVENT_RETENTION_OVERRIDES": json.dumps(SHORT_LIVED_EVENTS),
    }
    return {
        **NO_TELEMETRY,
        **LOCAL_CLIENT,
        "PREFECT_HOME": str(folder.path),
        "PREFECT_UI_URL": f"{address.ui_url}/v2",  # for the links in notifications
        **{f"PREFECT_SERVER_{name}": value for name, value in server.items()},
    }


if __name__ == "__main__":
    main()
