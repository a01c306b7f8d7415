"""Decides a run's recipe and which documents it converts, and cuts those into batches."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Iterable

from msgspec.structs import replace

from pagemill.common.messages import plural
from pagemill.config.recipe import Recipe, used_model
from pagemill.engines.choice import choose_recipe
from pagemill.errors import ServerUnavailable, UsageError
from pagemill.pipeline.aggregate import mark_stale
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.intake import is_as_adopted
from pagemill.pipeline.prune import forget, left_portfolios, settle_absent
from pagemill.pipeline.run import Run
from pagemill.settings import Settings
from pagemill.sources.portfolios import documents_of
from pagemill.workspace import runs
from pagemill.workspace.batches import Manifest, Redo
from pagemill.workspace.ledger import Entry

log = logging.getLogger(__name__)

_MOST_BATCH_DOCUMENTS = 1000


class Plan:
    def __init__(
        self,
        recipe: Recipe,
        entries: Iterable[Entry],
        *,
        named: set[str] | None = None,
        redo: tuple[Redo, ...] = (),
    ) -> None:
        self.recipe = recipe
        self.entries = list(entries)  # the documents to convert
        self.redo = redo  # which of their finished pages are read again
        # The locations that decide the exit code. None stands for the whole workspace.
        self.named = None if named is None else named | {e.source.location for e in self.entries}


async def plan_conversion(run: Coordinator, named: set[str]) -> Plan:
    """Whatever is pending, and the named documents that another recipe made."""
    entries = run.ledger.entries.values()
    waiting = any(entry.status == "pending" for entry in entries)
    try:
        recipe = await _recipe_for(run, wait=waiting)
    except ServerUnavailable:
        if waiting:
            raise
        log.warning("The model server does not answer, but nothing is new.")
        return Plan(Recipe(), (), named=named)
    # A forgotten --server must neither undo the model's work, nor make `retry` forget the model.
    fell_to_cpu = run.settings.engine == "auto" and not recipe.model
    if fell_to_cpu and run.last and run.last.recipe.model:
        _refuse_to_downgrade(run, run.last.recipe.model)
        await _begin(run, recipe, remember=run.last)
    else:
        await _begin(run, recipe)
    selection = run.settings.pages or ""
    converted = [e for e in entries if e.source.location in named and _is_converted(e, fell_to_cpu)]
    stale = [e for e in converted if e.result and not recipe.accepts(e.result.recipes)]
    excerpts = [e for e in converted if e.result and e.result.selection not in ("", selection)]
    if selection and (whole := [e for e in stale if e.result and not e.result.selection]):
        log.warning(
            "Leaving %s that another recipe read whole. Try --pages in a new workspace.",
            plural(len(whole), "document"),
        )
        stale = [e for e in stale if e.result and e.result.selection]
    if stale:
        log.info(
            "Redoing %s (%s) that another recipe made. Their text stays until the new is in.",
            plural(len(stale), "document"),
            plural(sum(entry.result.pages for entry in stale if entry.result), "page"),
        )
    run.record(replace(e, run=run.number, status="pending", reason="") for e in stale + excerpts)
    pending = [entry for entry in run.ledger.in_order() if entry.status == "pending"]
    if selection:  # it is meant for this run's inputs, and not for what an earlier run left
        pending = [entry for entry in pending if entry.source.location in named]
    wanted = (replace(entry, recipes=recipe.keys, selection=selection) for entry in pending)
    return Plan(recipe, wanted, named=named)


async def plan_retry(run: Coordinator, *, suspect: bool = False, outdated: bool = False) -> Plan:
    """The new pages join their document's own recipe, so no later run redoes them."""
    redo: tuple[Redo, ...] = (
        ("failed", "fallback", "suspect") if suspect else ("failed", "fallback")
    )
    redo = ("outdated",) if outdated else redo
    await asyncio.to_thread(settle_absent, run, (), {})
    wanted = [entry for entry in run.ledger.in_order() if _needs_retry(entry, redo)]
    sources = await asyncio.to_thread(lambda: list(run.restat(wanted)))
    if outdated:
        recipe = Recipe(keep_margins=run.settings.keep_margins)
    else:
        recipe = await _recipe_for(run, wait=bool(wanted))
    await _begin(run, recipe, remember=run.last)
    keys = (run.last.recipe if run.last else recipe).keys
    entries = []
    for entry, source in zip(wanted, sources, strict=True):
        if source.problem and entry.gone:
            continue
        if source.problem and entry.status != "failed":
            log.warning("%s cannot be retried: %s", entry.name, source.problem)
            continue
        recipes = entry.result.recipes if entry.result else entry.recipes
        if entry.is_adopted and not is_as_adopted(entry, source):
            recipes = keys
        selection = entry.result.selection if entry.result else run.settings.pages or ""
        entry = replace(entry, source=source, gone=False)
        entries.append(replace(entry, recipes=recipes or keys, selection=selection))
    # A kill may come between a document's new Markdown and its new entry.
    await asyncio.to_thread(mark_stale, run.store, entries)
    return Plan(recipe, entries, redo=redo, named=set() if outdated else None)


async def _recipe_for(run: Coordinator, *, wait: bool) -> Recipe:
    """A model keeps the profile that the workspace has for it, even once it gets one of its own."""
    settings, last = run.settings, run.last
    keys = run.credentials.api_key, run.credentials.second_key(settings)
    recipe = await choose_recipe(settings, *keys, wait=wait)
    if not last or last.recipe.model != recipe.model or last.recipe.profile == recipe.profile:
        return recipe
    if {"profile", "prompt"} & {*settings.saved(), *last.settings}:
        return recipe
    log.info("Keeping this workspace's profile. --profile %s would redo it all.", recipe.profile)
    kept = settings.model_copy(update={"profile": last.recipe.profile})
    return await choose_recipe(kept, *keys, wait=wait)


async def _begin(run: Coordinator, recipe: Recipe, remember: runs.RunRecord | None = None) -> None:
    """Records the recipe and settings that a later `retry` starts from, or keeps earlier ones."""
    settings = Settings.restored(remember.settings) if remember else run.settings
    kept = remember.recipe if remember else recipe
    await asyncio.to_thread(runs.begin_run, run.store, run.number, kept, settings.saved())
    unasked = run.settings.engine == "auto" and not recipe.model and not run.settings.server
    why = ", as there is no --server and no GPU" if unasked else ""
    log.info("Reading with %s%s.", recipe.describe(), why)


def _refuse_to_downgrade(run: Coordinator, model: str) -> None:
    entries = run.ledger.entries.values()
    if begun := sum(entry.status == "pending" and entry.run < run.number for entry in entries):
        raise UsageError(
            f"This workspace has {plural(begun, 'document')} left from a run on {model}, and "
            "there is no GPU here. Give --server to go on, or --engine cpu to read the whole "
            "workspace on the CPU instead."
        )


def _is_converted(entry: Entry, fell_to_cpu: bool) -> bool:
    """And so may need converting again. A forgotten --server leaves a model's work alone."""
    if not entry.is_finished or not entry.result:
        return False
    return not (fell_to_cpu and used_model(entry.result.recipes))


def _needs_retry(entry: Entry, redo: tuple[Redo, ...]) -> bool:
    if "outdated" in redo:
        return entry.is_outdated
    if entry.status == "failed":
        return True
    result = entry.result if entry.status != "pending" else None
    return result is not None and any(getattr(result, status) for status in redo)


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


class Backlog:
    """The planned documents that are not in a batch yet."""

    def __init__(self, run: Run, plan: Plan) -> None:
        self.entries = deque(plan.entries)
        self._run, self._plan = run, plan

    async def next_batch(self, most: int = _MOST_BATCH_DOCUMENTS) -> Manifest | None:
        """Sized by the documents seen so far, since a listing does not give page counts."""
        run = self._run
        if not self.entries or run.progress.budget_reached:
            return None
        size = round(run.settings.pages_per_group / run.progress.pages_per_document)
        size = min(max(1, size), most, _MOST_BATCH_DOCUMENTS, len(self.entries))
        manifest = Manifest(
            run=run.number,
            number=next(run.batch_numbers),
            recipe=self._plan.recipe,
            settings=run.settings.saved(),
            entries=[self.entries.popleft() for _ in range(size)],
            redo=self._plan.redo,
            following=len(self.entries),
        )
        await asyncio.to_thread(run.store.write_json, manifest.name, manifest)
        return manifest
