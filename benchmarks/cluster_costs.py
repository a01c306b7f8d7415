"""What a batch, a page and an input cost in a cluster. Needs `weed` and PostgreSQL.

    python -m benchmarks.cluster_costs

Two conversions of two batches each run on one worker, one nearly empty, so that their difference
is the cost of the pages. The model server is simulated; Prefect has the compose file's settings.
"""

import asyncio
import os
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import asyncpg
import psutil
import yaml
from msgspec.structs import replace

from pagemill.config.credentials import Credentials
from pagemill.pipeline.coordinator import Coordinator
from pagemill.pipeline.intake import Intake
from pagemill.pipeline.planning import plan_conversion
from pagemill.pipeline.run import Progress
from pagemill.settings import Settings
from pagemill.sources import Source
from pagemill.workspace.ledger import Ledger, Result
from pagemill.workspace.store import Store
from tests.cluster.machines import Cluster
from tests.support.corpus import write_pdf
from tests.support.postgres import StockServer, running_postgres
from tests.support.prefect_server import Home, eventually
from tests.support.s3 import running_s3
from tests.support.simulator import Simulator

DOCUMENTS, PAGES, INPUTS = 30, 20, 100_000
COMPOSE = Path(__file__).parent.parent / "deployments" / "compose.yaml"


def cpu(pid):
    root = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:4]) for each in [root, *root.children(recursive=True)])


async def database_facts(url):
    connection = await asyncpg.connect(url.replace("+asyncpg", ""))
    size = (
        "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname LIKE $1"
    )
    facts = [int(await connection.fetchval(size, like)) for like in ("%", "event%")]
    postmaster = psutil.Process(await connection.fetchval("SELECT pg_backend_pid()")).ppid()
    await connection.close()
    return *facts, postmaster


def conversion_costs(folder, stack):
    s3, database = stack.enter_context(running_s3()), stack.enter_context(running_postgres())
    os.environ.update(s3.env)
    prefect = StockServer(Home(folder), database)
    tuned = yaml.safe_load(COMPOSE.read_text())["services"]["prefect"]["environment"]
    prefect.settings |= {
        k: v for k, v in tuned.items() if not {"DATABASE", "AUTH"} & {*k.split("_")}
    }
    stack.callback(prefect.kill)
    prefect.start()
    cluster = Cluster(prefect, folder)
    [worker] = cluster.workers(1, PREFECT_WORKER_QUERY_SECONDS="10")
    stack.callback(worker.signal_all, signal.SIGKILL)
    model = stack.enter_context(Simulator(slots=64, seconds=3))

    def totals():
        size, events, postgres = asyncio.run(database_facts(database))
        return Counter(
            {
                "worker CPU ms": 1000 * cpu(worker.process.pid),
                "Prefect server CPU ms": 1000 * cpu(prefect.process.pid),
                "PostgreSQL CPU ms": 1000 * cpu(postgres),
                "database KB": size / 1000,
                "of which events KB": events / 1000,
                "wall seconds": time.monotonic(),
                **Counter(f"S3 {method}" for method, _ in s3.proxy.requests),
            }
        )

    def convert(documents, pages):
        bucket = s3.bucket()
        for number in range(documents):
            pdf = write_pdf(folder / "in.pdf", number, pages)
            s3.put(f"{bucket}/in/{number}.pdf", pdf.read_bytes())
        before = totals()
        cluster.start(f"{bucket}/out", "--pdfs", f"{bucket}/in/", "--server", model.url).wait()
        eventually(lambda: not psutil.Process(worker.process.pid).children())
        time.sleep(5)  # Prefect records task runs and events a moment later
        return totals() - before

    small, large = convert(2, 1), convert(DOCUMENTS, PAGES)
    print(f"{'':24}{'a batch':>10}{'a page':>10}")
    for name in large:
        each = (large[name] - small[name]) / (DOCUMENTS * PAGES - 2)
        print(f"{name:24}{small[name] / 2:10.1f}{each:10.2f}")


def coordinator_memory(folder):
    """From the listing to the ledger that the workers have filled."""
    settings = Settings(engine="cpu")
    run = Coordinator(
        Store(str(folder / "workspace"), settings), settings, Credentials(), Progress()
    )
    names = (f"s3://bucket/a/prefix/of/usual/length/{n:040}.pdf" for n in range(INPUTS))
    sources = (Source(name, name, os.urandom(16).hex(), 1_000_000) for name in names)
    before = psutil.Process().memory_info().rss
    intake, workers = Intake(run.ledger, 1, filtering=False), Ledger(run.store)
    for entry in intake.changes(sources):
        run.ledger.record(entry)
    plan = asyncio.run(plan_conversion(run, intake.seen))
    for entry in plan.entries:
        result = Result(content=os.urandom(32).hex(), recipes=entry.recipes, pages=PAGES)
        workers.log.append(replace(entry, status="done", result=result))
    run.ledger.refresh()
    grown = psutil.Process().memory_info().rss - before
    print(f"coordinator: {grown / INPUTS / 1000:.1f} KB an input")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        coordinator_memory(Path(scratch))
        conversion_costs(Path(scratch), stack)
