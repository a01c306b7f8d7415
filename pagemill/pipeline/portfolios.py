"""Replaces each portfolio that a run has opened with its documents, which become inputs."""

import asyncio
from collections.abc import AsyncIterator

from msgspec.structs import replace

from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.planning import Plan
from pagemill.pipeline.prune import forget, left_portfolios
from pagemill.sources.portfolios import documents_of
from pagemill.workspace.ledger import Entry


async def passes(run: Coordinator, plan: Plan) -> AsyncIterator[Plan]:
    """The plan, and once it is carried out, one for the documents in its portfolios, and so on."""
    while plan.entries:
        yield plan
        plan = await asyncio.to_thread(plan_portfolios, run, plan)
    if run.settings.prune:  # only opening a portfolio shows what it has lost
        left = [run.ledger.entries[location] for location in left_portfolios(run)]
        await asyncio.to_thread(forget, run, left)


def plan_portfolios(run: Coordinator, plan: Plan) -> Plan:
    """The documents in the portfolios among `plan`'s entries. `plan` names them from now on."""
    opened = (run.ledger.entries.get(entry.source.location) for entry in plan.entries)
    portfolios = [(e, e.contents) for e in opened if e and e.contents and e.status == "failed"]
    if not portfolios:
        return Plan(plan.recipe, ())
    intake = run.intake()
    pending: list[Entry] = []
    for portfolio, contents in portfolios:
        documents = documents_of(portfolio.source, contents)
        run.record(intake.changes(documents))
        # Last, so that a kill leaves a portfolio to be opened again, and never half listed.
        run.record([replace(portfolio, forgotten=True)])
        entries = (run.ledger.entries[document.location] for document in documents)
        wanted = {"recipes": portfolio.recipes, "selection": portfolio.selection}
        pending += [replace(entry, **wanted) for entry in entries if entry.status == "pending"]
    if plan.named is not None:
        plan.named.update(intake.seen)
    following = Plan(plan.recipe, pending)
    following.named = plan.named
    return following
