"""A flow run's first step, which learns who started it and what they meant."""

import os
import tempfile
from pathlib import Path

from pagemill.errors import UsageError
from pagemill.orchestration import alerts, form, origin
from pagemill.orchestration.artifacts import delete_artifacts
from pagemill.orchestration.cancelling import stay_cancelled
from pagemill.orchestration.logs import forward_logs
from pagemill.storage import is_url


async def start(**parameters: object) -> form.Parameters:
    """Checks the flow's parameters. A deployment's are tidied, and saved for its page to show."""
    forward_logs()
    started_by = await origin.find_origin()
    origin.current.set(started_by)
    if not started_by.is_deployed:
        return form.checked(parameters)
    flow_run, client = origin.this_run()
    assert flow_run.deployment_id
    values = flow_run.parameters
    if flow_run.run_count > 1:
        await stay_cancelled()
        await delete_artifacts(client, flow_run.id)
        await alerts.alert_of_crashes(values["workspace"])
    if started_by is origin.Origin.SCHEDULE:
        deployment = await client.read_deployment(flow_run.deployment_id)
        values = form.overlaid(deployment.parameters, values)
    values = form.trimmed(values)
    if values != flow_run.parameters:
        await client.update_flow_run(flow_run.id, parameters=values)
    given = form.checked(values)
    if not given.workspace:
        raise UsageError('"workspace" is empty. Enter a folder or an s3:// prefix for the results.')
    _refuse_paths_that_vanish([given.workspace, *given.pdfs])
    return given


def _refuse_paths_that_vanish(paths: list[str]) -> None:
    """Prefect's own worker starts a run in a folder such as /tmp/tmp1a2b3c4dprefect."""
    here, temporary = Path.cwd(), Path(tempfile.gettempdir()).resolve()
    if not any(up.parent == temporary and up.match("tmp*prefect") for up in (here, *here.parents)):
        return
    for path in paths:
        if not is_url(path) and not os.path.isabs(os.path.expanduser(path)):
            raise UsageError(
                f"The relative path {path} lies in a temporary folder that Prefect's worker "
                "deletes after the run. Give an absolute path, or use `pagemill worker`."
            )
