"""This account's state on this machine, and the environment of the programs that Pagemill runs."""

import os
from pathlib import Path

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
    "VLLM_NO_USAGE_STATS": "1",
}


def home_path() -> Path:
    return Path(os.environ.get("PAGEMILL_HOME") or "~/.pagemill").expanduser().absolute()


def home(*parts: str) -> Path:
    """A folder under PAGEMILL_HOME, made if need be, that only this account can enter."""
    folder = home_path()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for part in parts:
        folder /= part
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
