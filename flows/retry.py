"""Redo the pages that went wrong, and merge them into every output."""

from prefect import State, flow

from pagemill.flows.batch import run_batches
from pagemill.flows.naming import after_workspace
from pagemill.running.coordinator import for_retry
from pagemill.settings import Settings
from pagemill.tasks.artifacts import final_state
from pagemill.tasks.coordination import coordinating, find_troubled
from pagemill.workspace.summary import Summary

__all__ = ["retry"]


@flow(name="retry", flow_run_name=after_workspace, persist_result=False)
async def retry(
    workspace: str, suspect: bool = False, settings: Settings | None = None
) -> State[Summary]:
    """Redo a workspace's failed inputs, and its failed and fallback pages.

    Args:
        workspace: The folder or s3:// prefix of an earlier conversion.
        suspect: Redo suspect pages too.
        settings: Only what should differ from that conversion, such as the server or the model.
    """
    async with coordinating(lambda: for_retry(workspace, settings or Settings())) as (run, journal):
        await find_troubled(run, suspect)
        await run_batches(run, journal)
    return final_state(run)
