"""Whether a page costs the same in a large run as in a small one.

    python -m benchmarks.scale [model] [text] [inputs]

Pages are sparse, and the simulated server answers at once, so only Pagemill's own cost shows.
"""

import argparse
import asyncio
import hashlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks.harness import PAGEMILL, Meter, print_table, write_corpus
from pagemill.config.credentials import Credentials
from pagemill.document import ASSEMBLY_VERSION, Document, Page, Reading, parse_blocks
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.planning import plan_conversion
from pagemill.pipeline.run import Progress
from pagemill.settings import Settings
from pagemill.workspace import segments
from pagemill.workspace.ledger import Entry, Result, totals
from pagemill.workspace.store import Store
from tests.support.command import documents, pages
from tests.support.corpus import page_text
from tests.support.prefect_server import Home
from tests.support.simulator import Simulator

Row = dict[str, object]
PAGES = 80


def convert(folder: Path, count: int, *flags: object) -> Row:
    write_corpus(folder / "in", count, PAGES, sparse=True)
    workspace, total = folder / "workspace", count * PAGES
    command = [*PAGEMILL, workspace, "--pdfs", folder / "in", *flags]
    with Meter(Home(folder / "home")) as meter:
        seconds = meter.run(command)
        cpu, peak, database = meter.cpu_seconds, meter.peak_mb, list(meter.database_mb)
        status, rerun = meter.run([*PAGEMILL, "status", workspace]), meter.run(command)
    return {
        "Pages": f"{(pages(workspace).status == 'ok').sum():,} of {total:,}",
        "ms a page": f"{1000 * seconds / total:.1f}",
        "CPU ms a page": f"{1000 * cpu / total:.1f}",
        "Peak MB": round(peak),
        "Database MB, by quarter": ", ".join(
            f"{database[(len(database) - 1) * quarter // 4]:.0f}" for quarter in (1, 2, 3, 4)
        ),
        "status s": f"{status:.1f}",
        "Idle rerun s": f"{rerun:.1f}",
    }


def through_model(root: Path) -> Iterator[Row]:
    for count in (35, 350):
        with Simulator(slots=64, seconds=0.05) as server:
            yield {"Path": "VLM"} | convert(root / f"model-{count}", count, "--server", server.url)


def through_text(root: Path) -> Iterator[Row]:
    for count in (350, 3500):
        yield {"Path": "text layer"} | convert(root / f"text-{count}", count, "--engine", "cpu")


def many_inputs(root: Path, count: int = 100_000) -> Iterator[Row]:
    """Discovery, status and aggregation are real. The conversion between them is stood in for."""
    write_corpus(root / "in", count, 1, sparse=True)
    workspace, inputs = root / "workspace", [str(root / "in")]

    async def discover_and_fill() -> float:
        settings = Settings(engine="cpu")
        run = Coordinator(Store(str(workspace), settings), settings, Credentials(), Progress())
        async with run.holding():
            began = time.monotonic()
            plan = await plan_conversion(run, run.discover(inputs))
            seconds = time.monotonic() - began
            run.ledger.record(
                *(_as_done(workspace, e, plan.recipe.keys) for e in run.ledger.in_order())
            )
        return seconds

    discovery = asyncio.run(discover_and_fill())
    command = [*PAGEMILL, workspace, "--pdfs", *inputs, "--engine", "cpu"]
    with Meter(Home(root / "home")) as meter:
        status = meter.run([*PAGEMILL, "status", workspace])
        aggregation, rerun = meter.run(command), meter.run(command)
    yield {
        "Inputs": f"{(documents(workspace).status == 'done').sum():,}",
        "Discovery s": f"{discovery:.1f}",
        "status s": f"{status:.1f}",
        "Run that only aggregates s": f"{aggregation:.1f}",
        "Idle rerun s": f"{rerun:.1f}",
        "Peak MB": round(meter.peak_mb),
    }


def _as_done(workspace: Path, entry: Entry, recipes: tuple[str, ...]) -> Entry:
    content = hashlib.sha256(Path(entry.source.location).read_bytes()).hexdigest()
    reading = Reading(
        blocks=parse_blocks(page_text(entry.number + 1, 1, sparse=True)), engine="text"
    )
    folder = workspace / "state/pages" / content[:2] / content
    folder.mkdir(parents=True)
    checkpoint = Page(number=1, recipe=recipes[0], status="ok", reading=reading)
    (folder / "pages.seg").write_bytes(segments.encode([checkpoint]))
    result = Result(content=content, recipes=recipes, pages=1, assembly=ASSEMBLY_VERSION)
    result = totals(Document(entry.name, [checkpoint]), result)
    return replace(entry, status="done", recipes=recipes, result=result)


def main() -> None:
    parts = {"model": through_model, "text": through_text, "inputs": many_inputs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as root:
            print_table(parts[name](Path(root)))


if __name__ == "__main__":
    main()
