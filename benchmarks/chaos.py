"""Kill every part of a run at random moments, and compare its outputs with an undisturbed run's.

    python -m benchmarks.chaos [--seed 1] [--blows 36]

The run, its page processes and the Prefect server are real. The model server is the simulator,
whose death cuts every connection and refuses new ones for a while.
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from tests.support.command import documents, pages, records
from tests.support.corpus import write_pdf
from tests.support.prefect_server import Home, eventually
from tests.support.simulator import Reply, Simulator

PAGES_PER_BLOW = 20
DOCUMENT_PAGES = 25
SLOTS = 6


class Victim:
    """One command, started again whenever it is killed."""

    def __init__(self, home: Home, server: Simulator, workspace: Path, inputs: Path) -> None:
        self.home, self.server, self.workspace = home, server, workspace
        self.command = [sys.executable, "-m", "pagemill", str(workspace), "--pdfs", str(inputs)]
        self.command += ["--server", server.url, "--pages-per-group", "60"]
        self.command += ["--max-page-retries", "3", "--target-longest-image-dim", "640"]
        self.log = workspace.with_suffix(".log")
        self.offspring: set[psutil.Process] = set()
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.home.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def renderers(self) -> list[psutil.Process]:
        found = []
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children():
                if "pagemill.engines.worker" in child.cmdline():
                    found.append(child)
        self.offspring.update(found)
        return found

    def kill_run(self, chance: random.Random) -> None:
        self.renderers()
        send, sent = chance.choice(
            [
                (os.killpg, signal.SIGKILL),
                (os.kill, signal.SIGKILL),
                (os.kill, signal.SIGTERM),
                (os.killpg, signal.SIGINT),
            ]
        )
        send(self.process.pid, sent)
        self.process.wait(60)
        self.start()
        if chance.random() < 0.3:  # and once more, while it is starting
            time.sleep(chance.uniform(0.2, 3))
            self.process.kill()
            self.process.wait()
            self.start()

    def kill_renderer(self, chance: random.Random) -> None:
        if found := self.renderers():
            with contextlib.suppress(psutil.NoSuchProcess):
                chance.choice(found).kill()

    def kill_model_server(self, chance: random.Random) -> None:
        self.server.go_down(chance.uniform(0.1, 2))

    def kill_prefect(self, _: random.Random) -> None:
        self.home.kill()

    def lose_prefect_database(self, _: random.Random) -> None:
        for path in self.home.folder.path.glob(f"{self.home.folder.database.name}*"):
            path.unlink(missing_ok=True)
        self.home.kill()


BLOWS: list[Callable[[Victim, random.Random], None]] = [
    Victim.kill_run,
    Victim.kill_renderer,
    Victim.kill_model_server,
    Victim.kill_prefect,
    Victim.lose_prefect_database,
    Victim.kill_run,
]


def write_inputs(folder: Path, count: int) -> None:
    """Plain documents, a twin, an archive, sideways pages and a broken file."""
    for number in range(1, count + 1):
        write_pdf(folder / f"{number:03}.pdf", number, DOCUMENT_PAGES, sideways=[3])
    write_pdf(folder / "twin.pdf", 1, DOCUMENT_PAGES, sideways=[3])
    (folder / "broken.pdf").write_text("<html>Not found</html>")
    with tarfile.open(folder / "000.tar.gz", "w:gz") as archive:
        archive.add(folder / "002.pdf", "inner/002.pdf")
    (folder / "002.pdf").unlink()


def outputs(workspace: Path) -> dict[str, Any]:
    """Everything but times, attempt counts and the numbers of runs."""
    markdown = workspace.glob("markdown/**/*.md")
    return {
        "markdown": {str(path.relative_to(workspace)): path.read_text() for path in markdown},
        "results": [record | {"added": "", "created": ""} for record in records(workspace)],
        "documents": documents(workspace).drop(columns="run").to_json(date_format="iso"),
        "pages": pages(workspace).drop(columns=["seconds", "attempts"]).to_json(),
    }


def play(home: Home, folder: Path, seed: int, blows: int) -> dict[str, Any]:
    chance = random.Random(seed)
    count = 2 + blows * PAGES_PER_BLOW // DOCUMENT_PAGES
    write_inputs(folder / "in", count)
    plan = [BLOWS[index % len(BLOWS)] for index in range(blows)]
    chance.shuffle(plan)
    moments = sorted(chance.sample(range(1, (count - 1) * DOCUMENT_PAGES), blows))

    def script(page: object, *_: object) -> Reply | None:
        return Reply(finish="length") if page == (1, 7) else None  # a page that must fall back

    with Simulator(slots=SLOTS, script=script) as server:
        calm = Victim(home, server, folder / "calm", folder / "in")
        exits = [calm.process.wait()]
    with Simulator(slots=SLOTS, seconds=0.6, script=script) as server:
        victim = Victim(home, server, folder / "shaken", folder / "in")
        struck: Counter[str] = Counter()
        try:
            for moment, blow in zip(moments, plan, strict=True):
                eventually(
                    lambda at=moment: (
                        len(server.answered) >= at or victim.process.poll() is not None
                    ),
                    seconds=300,
                    every=0.02,
                )
                time.sleep(chance.uniform(0, 0.2))
                if victim.process.poll() is None:
                    blow(victim, chance)
                    struck[blow.__name__] += 1
            exits.append(victim.process.wait(600))
        finally:
            victim.process.kill()
    expected, found = outputs(calm.workspace), outputs(victim.workspace)
    home.start()

    def held() -> int:
        limits = home.api("POST", "/v2/concurrency_limits/filter", {})
        return sum(limit["active_slots"] for limit in limits if limit["name"] == "tag:gpu")

    # A kill between a lease's grant and its entry in the journal leaves it to expire.
    with contextlib.suppress(AssertionError):
        eventually(lambda: not held(), seconds=90)
    return {
        "blows": dict(struck),
        "exit_codes": exits,
        "pages": count * DOCUMENT_PAGES,
        "answered_twice": sum(
            n - 1 - (page.page == 3) for page, n in server.answered.items() if page
        ),
        "differing_outputs": [name for name in expected if expected[name] != found[name]],
        "slots_leaked": held(),
        "orphans": sum(
            p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in victim.offspring
        ),
        "tracebacks": victim.log.read_text().count("Traceback"),
    }


def is_sound(figures: dict[str, Any]) -> bool:
    faults = ("differing_outputs", "slots_leaked", "orphans", "tracebacks")
    return figures["exit_codes"] == [3, 3] and not any(figures[name] for name in faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--blows", type=int, default=36)
    parser.add_argument("--keep", type=Path, help="a new folder for the workspaces and logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        home = Home(folder / "home")
        home.path.mkdir(parents=True)
        try:
            figures = play(home, folder, options.seed, options.blows)
        finally:
            home.stop()
    print(json.dumps(figures))
    sys.exit(not is_sound(figures))


if __name__ == "__main__":
    main()
