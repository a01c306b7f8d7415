"""The main job: discover the PDFs, map over them, and aggregate the results."""

from prefect import State, flow

from pagemill.errors import PagemillError
from pagemill.flows.batch import map_over_pdfs
from pagemill.orchestration.ending import finished, stopped
from pagemill.orchestration.naming import after_workspace
from pagemill.orchestration.start import hold_workspace, start
from pagemill.pipeline import caller
from pagemill.pipeline.planning import passes
from pagemill.pipeline.usage import check_conversion
from pagemill.settings import Settings
from pagemill.tasks.aggregate import aggregate, aggregate_despite
from pagemill.tasks.discover import discover
from pagemill.workspace.summary import Summary

__all__ = ["convert"]


@flow(
    name="convert", flow_run_name=after_workspace, persist_result=False, validate_parameters=False
)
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
    try:
        given = await start(workspace=workspace, pdfs=pdfs, settings=settings)
        workspace, inputs = given.workspace, [*given.pdfs, *caller.get().more_inputs]
        return await _convert(workspace, inputs, given.settings or Settings())
    except Exception as error:
        return await stopped(workspace, error)


async def _convert(workspace: str, pdfs: list[str], settings: Settings) -> State[Summary]:
    store = check_conversion(workspace, pdfs, settings)
    async with hold_workspace(store, settings) as (run, journal):
        try:
            plan = await discover(run, pdfs)
            async for todo in passes(run, plan):  # one, unless some PDFs hold further PDFs
                await map_over_pdfs(run, todo, journal)
        except PagemillError as error:
            await aggregate_despite(error, run, ["convert"])
            raise
        return await finished(run, plan, await aggregate(run, plan), ["convert"])
