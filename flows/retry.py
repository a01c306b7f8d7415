"""Redo the pages that went wrong, and merge them into every output."""

from prefect import State, flow

from pagemill.errors import PagemillError
from pagemill.flows.batch import map_over_pdfs
from pagemill.orchestration.ending import finished, stopped
from pagemill.orchestration.naming import after_workspace
from pagemill.orchestration.start import hold_workspace, start
from pagemill.pipeline.planning import passes
from pagemill.pipeline.usage import check_retry
from pagemill.settings import Settings
from pagemill.tasks.aggregate import aggregate, aggregate_despite
from pagemill.tasks.discover import find_troubled
from pagemill.workspace.summary import Summary

__all__ = ["retry"]


@flow(name="retry", flow_run_name=after_workspace, persist_result=False, validate_parameters=False)
async def retry(
    workspace: str, suspect: bool = False, settings: Settings | None = None, outdated: bool = False
) -> State[Summary]:
    """Redo a workspace's failed inputs, and its failed and fallback pages.

    Args:
        workspace: The folder or s3:// prefix of an earlier conversion.
        suspect: Redo suspect pages too.
        settings: Only what should differ from that conversion, such as the server or the model.
        outdated: Instead, redo what an older Pagemill read or mended. No model is asked.
    """
    try:
        given = await start(
            workspace=workspace, suspect=suspect, settings=settings, outdated=outdated
        )
        workspace = given.workspace
        return await _retry(workspace, given.settings or Settings(), given.suspect, given.outdated)
    except Exception as error:
        return await stopped(workspace, error)


async def _retry(
    workspace: str, changes: Settings, suspect: bool, outdated: bool
) -> State[Summary]:
    store, settings = check_retry(workspace, changes, suspect=suspect, outdated=outdated)
    command = ["retry", *["--suspect"] * suspect, *["--outdated"] * outdated]
    async with hold_workspace(store, settings) as (run, journal):
        try:
            plan = await find_troubled(run, suspect, outdated)
            async for todo in passes(run, plan):  # one, unless some PDFs hold further PDFs
                await map_over_pdfs(run, todo, journal)
        except PagemillError as error:
            await aggregate_despite(error, run, command)
            raise
        return await finished(run, plan, await aggregate(run, plan), command)
