"""The names of flow runs."""

from prefect.runtime import flow_run


def after_workspace() -> str:
    folder = str(flow_run.parameters["workspace"]).rstrip("/").rpartition("/")[2]
    return f"{flow_run.flow_name} {folder}"
