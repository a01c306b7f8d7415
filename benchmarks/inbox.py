"""An inbox that runs for long: python -m benchmarks.inbox [--ticks 500]

Before each tick, files are added, changed, renamed and deleted. A tick is a whole conversion with
--prune, on the CPU engine and a real Prefect server, called from this process. At the end, the
outputs are compared with a fresh conversion's, and with an index kept from the reported changes.
"""

import argparse
import itertools
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
import psutil

import pagemill
from benchmarks.harness import print_table
from tests.support.command import documents, pages, records
from tests.support.corpus import write_pdf
from tests.support.prefect_server import Home

FILES = 100
SETTINGS = {"engine": "cpu", "processes": 1, "prune": True, "export": ["chunks"]}


class Inbox:
    """Its size stays the same, so that a tick's cost shows only what history adds."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.folder, self._chance, self._numbers = folder, random.Random(seed), itertools.count(1)
        for _ in range(FILES):
            self._write(self._new_path())

    def stir(self) -> None:
        deleted, changed, renamed = self._chance.sample(sorted(self.folder.rglob("*.pdf")), 3)
        deleted.unlink()
        self._write(changed)
        renamed.rename(self._new_path())
        added = self._new_path()
        if self._chance.random() < 0.1:
            added.write_text("<html>Not found</html>")
        else:
            self._write(added)

    def _new_path(self) -> Path:
        path = self.folder / f"{self._chance.randrange(10)}" / f"{next(self._numbers)}.pdf"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _write(self, path: Path) -> None:
        write_pdf(path, next(self._numbers), 1, sparse=True)


def outputs(workspace: Path) -> dict[str, object]:
    """All but what depends on the order of discovery, the run and the time."""
    tables = {
        "documents": documents(workspace).drop(columns=["results", "run"]),
        "pages": pages(workspace).drop(columns="seconds"),
        "chunks": pd.read_parquet(workspace / "chunks.parquet"),
    }
    markdown = workspace.glob("markdown/**/*.md")
    dolma = (record | {"added": "", "created": ""} for record in records(workspace))
    return {
        "markdown": {str(path.relative_to(workspace)): path.read_text() for path in markdown},
        "results": sorted(map(str, dolma)),
        **{
            name: table.sort_values("source", kind="stable").to_json(
                orient="records", date_format="iso"
            )
            for name, table in tables.items()
        },
    }


def play(home: Home, folder: Path, ticks: int) -> bool:
    inbox, workspace = Inbox(folder / "in", seed=1), folder / "out"
    processes = psutil.Process(), psutil.Process(home.pid)
    index: dict[str, str] = {}
    costs = []
    for _ in range(ticks):
        inbox.stir()
        before = sum(sum(each.cpu_times()[:4]) for each in processes)
        out = pagemill.convert(workspace, inbox.folder, **SETTINGS)
        costs.append(sum(sum(each.cpu_times()[:4]) for each in processes) - before)
        print(f"Tick {len(costs)}: {costs[-1]:.2f} CPU s", file=sys.stderr)
        for change in out.changes().itertuples():
            if change.change == "removed":
                del index[change.source]
            else:
                index[change.source] = (workspace / change.markdown).read_text()
    fresh = pagemill.convert(folder / "fresh", inbox.folder, **SETTINGS)
    found, expected = outputs(workspace), outputs(folder / "fresh")
    differing = [name for name in expected if found[name] != expected[name]]
    texts = fresh.documents(text=True).dropna(subset="text")
    if index != dict(zip(texts.source, texts.text, strict=True)):
        differing.append("the index")
    figures = {
        "Ticks": ticks,
        "Differs from a fresh conversion": ", ".join(differing) or "nothing",
        "CPU s, the tenth tick": f"{costs[9]:.1f}",
        "The last": f"{costs[-1]:.1f}",
        "Median of ticks 6 to 15": f"{statistics.median(costs[5:15]):.1f}",
        "Of the last ten": f"{statistics.median(costs[-10:]):.1f}",
    }
    print_table([figures])
    return not differing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=500, help="15 or more")
    ticks = parser.parse_args().ticks
    with tempfile.TemporaryDirectory() as root:
        home = Home(Path(root) / "home").seeded()
        for name in [name for name in os.environ if name.startswith(("PREFECT_", "PAGEMILL_"))]:
            del os.environ[name]
        os.environ.update(home.environment, PREFECT_LOGGING_LEVEL="WARNING")
        try:
            home.start()
            is_sound = play(home, Path(root), ticks)
        finally:
            home.kill()
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
