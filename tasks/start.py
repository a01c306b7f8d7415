"""A flow run's first step, which learns who started it and what they meant."""

from pagemill.errors import UsageError
from pagemill.settings import Settings
from pagemill.tasks import alerts, form, origin
from pagemill.tasks.artifacts import delete_artifacts
from pagemill.tasks.logs import forward_logs


async def start(
    workspace: str, pdfs: list[str], settings: Settings
) -> tuple[str, list[str], Settings]:
    """The flow's parameters. A deployment's are tidied, and saved for the run's page to show."""
    forward_logs()
    started_by = await origin.find_origin()
    origin.current.set(started_by)
    if not started_by.is_deployed:
        return workspace, pdfs, settings
    flow_run, client = origin.this_run()
    assert flow_run.deployment_id
    if flow_run.run_count > 1:
        await delete_artifacts(client, flow_run.id)
        await alerts.alert_of_crashes(workspace)
    values = flow_run.parameters
    if started_by is origin.Origin.SCHEDULE:
        deployment = await client.read_deployment(flow_run.deployment_id)
        values = form.overlaid(deployment.parameters, values)
    values = form.trimmed(values)
    if not values["workspace"]:
        raise UsageError('"workspace" is empty. Enter a folder or an s3:// prefix for the results.')
    if values == flow_run.parameters:
        return workspace, pdfs, settings
    await client.update_flow_run(flow_run.id, parameters=values)
    return values["workspace"], values.get("pdfs", []), form.settings_of(values.get("settings"))
