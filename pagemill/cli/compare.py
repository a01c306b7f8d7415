"""`pagemill compare`."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pagemill.cli.arguments import Invocation, parse_candidate
from pagemill.cli.display import Display
from pagemill.cli.estimate import as_json, check_sampling, money, prices_of, rough, surveyed
from pagemill.common.messages import command, duration, plural, printable
from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import API_KEY_VARIABLE, Credentials
from pagemill.config.loading import flags_of
from pagemill.engines.choice import wants_model
from pagemill.errors import ExitCode, UsageError
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.estimating.comparing import Candidate, Outcome, compare
from pagemill.pipeline.estimating.keeping import KeptSample
from pagemill.pipeline.run import Progress
from pagemill.pipeline.usage import check_conversion

_UNKNOWN = "-"


def run(call: Invocation) -> ExitCode:
    options = call.options
    check_sampling(call)
    if not options.candidates:
        raise UsageError("Name what to compare, such as --with cpu --with http://gpu:8000/v1.")
    calls = [parse_candidate(given, call) for given in options.candidates]
    with Display(Progress(), None), scratch_folder() as scratch:
        outcomes = asyncio.run(_compare(call, calls, scratch))
    if options.json:
        print(json.dumps([_as_json(outcome) for outcome in outcomes], indent=2))
    else:
        print(*_table(outcomes), "", *_notes(outcomes, call), sep="\n")
    return ExitCode.OK


async def _compare(call: Invocation, calls: Sequence[Invocation], scratch: Path) -> list[Outcome]:
    from pagemill.flows.estimate import read_with_model

    workspace = call.options.workspace or str(scratch / "kept")
    store = check_conversion(workspace, call.options.pdfs, call.settings)
    needs_prefect = any(wants_model(each.settings) for each in calls)
    async with surveyed(call, scratch, needs_prefect=needs_prefect) as trial:
        if not trial.pages:
            raise UsageError("There is no page to compare on. `pagemill estimate` says why.")
        candidates = [each async for each in _candidates(call, calls, trial.credentials)]
        held = Coordinator(store, call.settings, trial.credentials, Progress())
        async with held.holding():
            kept = await asyncio.to_thread(KeptSample, held, trial.pages)
            return await compare(trial, candidates, kept, read_with_model)


async def _candidates(
    call: Invocation, calls: Sequence[Invocation], common: Credentials
) -> AsyncIterator[Candidate]:
    """The command's own key is the first server's, and is never sent to another."""
    from pagemill.orchestration.start import load_secret

    first = next((each.settings.server for each in (call, *calls) if each.settings.server), [])
    for number, (given, each) in enumerate(zip(call.options.candidates, calls, strict=True), 1):
        key = os.environ.get(f"{API_KEY_VARIABLE}_{number}")
        key = key or await load_secret(getattr(each.options, "api_key_block", None))
        shared = common if each.settings.server == first else replace(common, api_key=None)
        yield Candidate(given, each.settings, Credentials.of(key) | shared, prices_of(each))


def _name(outcome: Outcome) -> str:
    recipe = outcome.recipe
    name = recipe.engine or recipe.model.rstrip("/").rpartition("/")[2] or "cpu"
    return printable(name + " (hybrid)" * recipe.hybrid)


def _table(outcomes: Sequence[Outcome]) -> Iterator[str]:
    def in_a_thousand(wrong: int, of: int) -> str:
        return f"{1000 * wrong / of:.1f}" if of else _UNKNOWN

    def agreeing(wrong: int, of: int) -> str:
        return f"{of - wrong:,} of {of:,}" if of else _UNKNOWN

    def share(value: float | None) -> str:
        return _UNKNOWN if value is None else f"{min(value, 1):.0%}"

    def flagged(x: Outcome) -> str:
        return share(found.value if (found := x.forecast.flagged_share) else None)

    def time(x: Outcome) -> str:
        bound = " or less" * x.forecast.is_upper_bound
        return duration(3600 * x.forecast.hours.value) + bound if x.forecast.hours else _UNKNOWN

    def cost(x: Outcome) -> str:
        return money(found.value) if (found := x.forecast.cost(x.candidate.prices)) else _UNKNOWN

    rows: dict[str, Callable[[Outcome], str]] = {
        "Before mending": _name,
        "  Pages that are right": lambda x: share(x.right_share),
        "  Wrong numbers in 1,000": lambda x: in_a_thousand(x.total.wrong_numbers, x.total.numbers),
        "  Wrong words in 1,000": lambda x: in_a_thousand(x.total.wrong_words, x.total.words),
        "  Omitted in 1,000": lambda x: in_a_thousand(x.total.omitted, x.total.tokens),
        "  Tables that agree": lambda x: agreeing(x.total.wrong_tables, x.total.tables),
        "  Formulas that agree": lambda x: agreeing(x.total.wrong_formulas, x.total.formulas),
        "  Pages with no answer": lambda x: f"{x.unanswered:,}" if x.recipe.model else _UNKNOWN,
        "After mending": lambda _: "",
        "  Pages flagged": flagged,
        f"For all {outcomes[0].forecast.pages.value:,.0f} pages": lambda _: "",
        "  Input tokens": lambda x: rough(x.forecast.input_tokens.value),
        "  Output tokens": lambda x: rough(x.forecast.output_tokens.value),
        "  Time": time,
        "  Cost": cost,
    }
    columns = [[show(outcome) for show in rows.values()] for outcome in outcomes]
    for place, column in enumerate(columns, 1):
        column[0] = f"{place}. {column[0]}"
    for at, title in enumerate(rows):
        cells = (column[at].rjust(max(map(len, column))) for column in columns)
        yield "   ".join([title.ljust(max(map(len, rows))), *cells]).rstrip()


def _notes(outcomes: Sequence[Outcome], call: Invocation) -> Iterator[str]:
    for place, outcome in enumerate(outcomes, 1):
        reused = f" ({plural(outcome.reused, 'page')} read earlier)" * bool(outcome.reused)
        yield f"{place}. --with {printable(outcome.candidate.given)}{reused}"
    pages = plural(outcomes[0].forecast.sampled_pages, "sampled page")
    yield f"From {pages}, with their text layer as the truth. The most right pages come first."
    if unjudged := max(outcome.unjudged for outcome in outcomes):
        yield f"Not judged: {plural(unjudged, 'page')} without a sound text layer, such as scans."
    if unsure := max(outcome.total.unsure for outcome in outcomes):
        yield f"Not judged: up to {unsure:,} tables and formulas of which the layer is not sure."
    if any(not outcome.recipe.model and not outcome.recipe.engine for outcome in outcomes):
        yield "The CPU engine copies the layer, so it cannot be judged by it."
    if any(outcome.keys != outcome.recipe.keys for outcome in outcomes):
        yield "Some servers give their models one name, so a run cannot reuse those readings."
    if workspace := call.options.workspace:
        access = flags_of(call.settings.workspace_access())
        yield f"To see the readings side by side: {command('pagemill', 'view', workspace, *access)}"
    else:
        yield "Nothing was kept. To view and reuse the readings, name a workspace."


def _as_json(outcome: Outcome) -> dict[str, object]:
    return {
        "with": outcome.candidate.given,
        "name": _name(outcome),
        "judged_pages": len(outcome.tallies),
        "unanswered_pages": outcome.unanswered,
        "unjudged_pages": outcome.unjudged,
        "reused_pages": outcome.reused,
        "right_share": outcome.right_share,
        **asdict(outcome.total),
        "estimate": as_json(outcome.forecast, outcome.candidate.prices),
    }
