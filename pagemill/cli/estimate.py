"""`pagemill estimate`."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pagemill.cli.arguments import Invocation
from pagemill.cli.display import Display
from pagemill.common.messages import duration, printable
from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.config.recipe import Recipe
from pagemill.engines.choice import wants_model
from pagemill.errors import ExitCode, UsageError
from pagemill.orchestration.server.connection import connect
from pagemill.pipeline.estimating.forecast import Forecast, Prices, forecast
from pagemill.pipeline.estimating.sampling import Estimate
from pagemill.pipeline.estimating.trial import Trial
from pagemill.pipeline.run import Progress
from pagemill.serving.launcher import gpus
from pagemill.sources import check_inputs


def run(call: Invocation) -> ExitCode:
    check_sampling(call)
    with Display(Progress(), None), scratch_folder() as scratch:
        found = asyncio.run(_estimate(call, scratch))
    if not found.pages.value and not found.filtered_documents.value:
        why = printable(found.problem) or "--pdfs names no document"
        raise UsageError(f"There is no page to estimate from ({why}).")
    prices, is_json = prices_of(call), call.options.json
    print(json.dumps(as_json(found, prices), indent=2) if is_json else describe(found, prices))
    return ExitCode.OK


def check_sampling(call: Invocation) -> None:
    if not call.options.pdfs:
        raise UsageError("Name the inputs with --pdfs.")
    if call.settings.pages:
        raise UsageError("The sample is drawn from whole files. Leave out --pages.")
    check_inputs(call.options.pdfs)


def prices_of(call: Invocation) -> Prices:
    return Prices(call.options.price_per_hour, call.options.price_input, call.options.price_output)


@asynccontextmanager
async def surveyed(call: Invocation, scratch: Path, *, needs_prefect: bool) -> AsyncIterator[Trial]:
    """A trial whose sample is drawn, and not read yet."""
    settings, options = call.settings, call.options
    credentials = call.credentials | Credentials.from_environment()
    async with AsyncExitStack() as stack:
        trial = await stack.enter_async_context(Trial(settings, credentials, scratch))
        if needs_prefect or settings.password_block:
            connection = connect()
            stack.enter_context(connection.in_use())
            from pagemill.orchestration.start import load_credentials

            await asyncio.to_thread(connection.wait)
            trial.credentials = await load_credentials(settings, call.credentials)
        await trial.survey(options.pdfs, options.sample, options.sample_files)
        yield trial


async def _estimate(call: Invocation, scratch: Path) -> Forecast:
    settings = call.settings
    has_server = bool(settings.server or settings.vllm_command) or gpus.has_gpu()
    with_model = wants_model(settings) and has_server
    async with surveyed(call, scratch, needs_prefect=with_model) as trial:
        if with_model and trial.pages:
            from pagemill.flows.estimate import read_with_model

            await read_with_model(trial)
        elif not wants_model(settings) and settings.engine != "auto":
            await trial.read(Recipe.for_cpu(settings))
        return forecast(trial)


def rough(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}"


def money(cost: float) -> str:
    return f"{cost:,.{2 if cost >= 0.1 else 4}f}"


def describe(found: Forecast, prices: Prices) -> str:
    def count(value: float) -> str:
        return f"{value:,.0f}"

    def share(value: float) -> str:
        return f"{min(value, 1):.0%}"

    rows: list[tuple[str, Estimate | None, Callable[[float], str]]] = [
        ("Documents", Estimate(found.documents), count),
        ("  unreadable", _if_any(found.failed_documents), count),
        ("  filtered out", _if_any(found.filtered_documents), count),
        ("Pages", found.pages, count),
        ("  blank", found.blank_share, share),
        ("  spared by hybrid", found.hybrid_share, share),
        ("  flagged", found.flagged_share, share),
        ("Input tokens", _if_any(found.input_tokens), rough),
        ("Output tokens", _if_any(found.output_tokens), rough),
        ("Time", found.hours, lambda hours: duration(3600 * hours)),
        ("Cost", found.cost(prices), money),
    ]
    lines = []
    for title, estimate, show in rows:
        if estimate is None:
            continue
        low, high = show(estimate.low), show(estimate.high)
        spread = f"{low} to {high}" if low != high else ""
        if title in _bounded(found, prices):
            spread = "or less"
        lines.append(f"{title:<20}{show(estimate.value):>16}   {spread}".rstrip())
    return "\n".join([*lines, "", *_notes(found, prices)])


def as_json(found: Forecast, prices: Prices) -> dict[str, object]:
    def spread(estimate: Estimate | None, title: str = "", most: float = float("inf")) -> object:
        if estimate is None:
            return None
        low = None if title in _bounded(found, prices) else estimate.low
        return {"estimate": estimate.value, "low": low, "high": min(estimate.high, most)}

    return {
        "documents": found.documents,
        "opened_documents": found.opened_documents,
        "sampled_pages": found.sampled_pages,
        "failed_documents": spread(found.failed_documents),
        "filtered_documents": spread(found.filtered_documents),
        "pages": spread(found.pages),
        "blank_share": spread(found.blank_share, most=1),
        "hybrid_share": spread(found.hybrid_share, most=1),
        "flagged_share": spread(found.flagged_share, most=1),
        "tokens": found.tokens,
        "input_tokens": spread(found.input_tokens),
        "output_tokens": spread(found.output_tokens),
        "hours": spread(found.hours, "Time"),
        "cost": spread(found.cost(prices), "Cost"),
        "notes": _notes(found, prices),
    }


def _notes(found: Forecast, prices: Prices) -> list[str]:
    notes = [
        f"From {found.opened_documents:,} of the documents and {found.sampled_pages:,} of their "
        "pages. Ranges are 95% intervals."
    ]
    if found.problem:
        notes.append(f"An unreadable input: {printable(found.problem)}")
    if found.hours is None:
        unknown = "Time and its cost are" if prices.hour else "Time is"
        notes.append(
            f"{unknown} not measured, and tokens are guessed from the pages' text: there is no "
            "--server and no GPU. With --engine cpu, this machine's CPU is timed."
        )
    elif found.is_upper_bound:
        notes.append(
            "The sample was too small to fill the server, so the conversion may be much faster. "
            "Try a larger --sample."
        )
    elif measured := found.throughput:
        notes.append(
            f"The server read {1 / measured.seconds_per_page.value:.3g} pages a second, with "
            f"{measured.in_flight:.0f} in flight. The time leaves out its start."
        )
    if prices == Prices() and found.hours:
        notes.append("For the cost, give --price-per-hour, or --price-input and --price-output.")
    return notes


def _bounded(found: Forecast, prices: Prices) -> tuple[str, ...]:
    """The rows that have only an upper bound."""
    if not found.is_upper_bound:
        return ()
    return ("Time", "Cost") if prices.hour else ("Time",)


def _if_any(estimate: Estimate) -> Estimate | None:
    return estimate if estimate.value else None
