"""Compares a 10% sample's estimate with the full run, on the simulator. It takes minutes.

python -m benchmarks.estimate [SLOTS [SECONDS_A_PAGE]]
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.support import command
from tests.support.corpus import write_pdf
from tests.support.prefect_server import Home
from tests.support.simulator import Simulator

DOCUMENTS = 200
TOLERANCE = 0.2


def main(slots=16, seconds=2):
    def page_seconds(page):
        return random.Random(str(page)).gammavariate(4, seconds / 4)

    with tempfile.TemporaryDirectory() as name:
        folder, chance = Path(name), random.Random(0)
        for number in range(DOCUMENTS):
            pages = 1 + int(chance.lognormvariate(1, 1))
            write_pdf(folder / f"in/{number}.pdf", number, pages)
        home = Home(folder / "home")
        home.start()
        try:
            with Simulator(slots=int(slots), seconds=page_seconds) as server:
                # Small images, so that the server sets the pace even on a small machine.
                line = "--pdfs", folder / "in", "--server", server.url
                line += "--target-longest-image-dim", 512
                sample = "--sample", "10%", "--sample-files", DOCUMENTS // 10
                said = command.pagemill(home, "estimate", *line, *sample, "--json")
                found = json.loads(said[said.index("{") :])
                began = time.monotonic()
                command.pagemill(home, folder / "out", *line)
                hours = (time.monotonic() - began) / 3600
        finally:
            home.stop()
        pages = command.pages(folder / "out")
    actual = {"pages": len(pages), "hours": hours, "output_tokens": pages.output_tokens.sum()}
    errors = {key: found[key]["estimate"] / value - 1 for key, value in actual.items()}
    for key, value in actual.items():
        print(f"{key}: {value:.4g}, estimated {found[key]} ({errors[key]:+.1%})")
    print(*found["notes"], sep="\n")
    return max(map(abs, errors.values())) > TOLERANCE


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
