"""The main job: PDFs in, Markdown out."""

from prefect import State, flow

from pagemill.flows.batch import run_batches
from pagemill.flows.naming import after_workspace
from pagemill.running.coordinator import for_conversion
from pagemill.settings import Settings
from pagemill.tasks.artifacts import final_state
from pagemill.tasks.coordination import coordinating, discover
from pagemill.workspace.summary import Summary

__all__ = ["convert"]


@flow(name="convert", flow_run_name=after_workspace, persist_result=False)
async def convert(
    workspace: str,
    pdfs: list[str] = [],  # noqa: B006 - the default is for the UI's form, and is never changed
    settings: Settings = Settings(),  # noqa: B008
) -> State[Summary]:
    """Convert PDFs to Markdown. Whatever the workspace has already is not done again.

    Args:
        workspace: The folder or s3:// prefix for the results and checkpoints.
        pdfs: Files, folders, globs, lists or archives, on disk or S3. Leave it empty to finish
            what the workspace already lists.
        settings: The model, its server, and everything else.
    """
    async with coordinating(lambda: for_conversion(workspace, pdfs, settings)) as (run, journal):
        await discover(run, pdfs)
        await run_batches(run, journal)
    # Leaving the block runs the aggregate task.
    return final_state(run)
