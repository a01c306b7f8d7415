"""Prefect's settings for the local server, and for Pagemill as a client of any server."""

from pagemill.deployments.server_state import HOST, Address, PrefectHome
from pagemill.home import NO_TELEMETRY

# Each gives way to a value in the user's environment.
CLIENT = {
    "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",  # the least allowed; silence marks a crash
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_WORKER_QUERY_SECONDS": "3",
}

LOCAL_CLIENT = {
    "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
}


def server_settings(folder: PrefectHome, address: Address) -> dict[str, str]:
    server = {
        "API_HOST": HOST,
        "API_PORT": str(address.port),
        "API_AUTH_STRING": address.secret,
        "API_CORS_ALLOWED_ORIGINS": address.ui_url,
        "UI_API_URL": "/api",
        "UI_STATIC_DIRECTORY": str(folder.path / "ui"),
        "UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "REGISTER_BLOCKS_ON_START": "false",
        # Leases kept in memory would be lost in a restart, and their slots with them.
        "CONCURRENCY_LEASE_STORAGE": "prefect.server.concurrency.lease_storage.filesystem",
        "TASKS_TAG_CONCURRENCY_SLOT_WAIT_SECONDS": "0.5",
        "EVENTS_MESSAGING_BROKER": "pagemill.deployments.server_broker",
        "SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS": "60",
        "SERVICES_FOREMAN_LOOP_SECONDS": "30",
        "SERVICES_LATE_RUNS_LOOP_SECONDS": "30",
        "SERVICES_PAUSE_EXPIRATIONS_LOOP_SECONDS": "60",
        "SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "10",
        "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "2",
        "SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
        "SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "2",
    }
    return {
        **NO_TELEMETRY,
        "PREFECT_HOME": str(folder.path),
        **{f"PREFECT_SERVER_{name}": value for name, value in server.items()},
    }
