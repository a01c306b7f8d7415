"""Takes a real S3 server (SeaweedFS) away in mid-run. It holds the inputs and the workspace.

python -m benchmarks.outage [--seconds 300] [killed] [frozen]
"""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import print_table, write_corpus
from tests.support import command
from tests.support.corpus import answer_text
from tests.support.prefect_server import Home, eventually
from tests.support.s3 import running_s3
from tests.support.simulator import Simulator

DOCUMENTS, PAGES = 20, 20
FAULTS = ("killed", "frozen")  # the first refuses connections, and the second never answers


def measure(fault: str, seconds: float, home: Home, inputs: list[Path]) -> dict[str, object]:
    with running_s3() as s3, Simulator(slots=16, seconds=4) as model:
        bucket = s3.bucket()
        for path in inputs:
            s3.put(f"{bucket}/in/{path.name}", path.read_bytes())
        direct = s3.env | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.proxy.upstream_port}"}
        arguments = f"{bucket}/out", "--pdfs", f"{bucket}/in/", "--server", model.url
        run = command.start(home, *arguments, environment=direct)
        eventually(lambda: len(model.answered) >= DOCUMENTS * PAGES / 4, seconds=600)

        before = model.requests.total()
        if fault == "killed":
            s3.weed.kill()
        else:
            s3.weed.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        during = model.requests.total()
        if fault == "killed":
            s3.weed.start()
        else:
            s3.weed.process.send_signal(signal.SIGCONT)
        back = time.monotonic()
        eventually(lambda: model.requests.total() > during or run.poll() is not None)
        resumed = time.monotonic() - back

        output, _ = run.communicate()
        print(output, file=sys.stderr)
        if run.returncode:
            raise SystemExit(f"The run ended with {run.returncode}.")
        right = sum(
            s3.get(f"{bucket}/out/markdown/in/{path.stem}.md").decode() == _text(number)
            for number, path in enumerate(inputs, 1)
        )
        return {
            "Server": fault,
            "Exit code": run.returncode,
            "Documents right": f"{right} of {DOCUMENTS}",
            "Sent during the outage": during - before,
            "Paid twice": model.requests.total() - len(model.requests),
            "Seconds to resume": round(resumed),
        }


def _text(document: int) -> str:
    return "\n\n".join(answer_text(document, page, sparse=True) for page in range(1, PAGES + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", default=FAULTS, metavar="|".join(FAULTS))
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    if unknown := set(options.faults) - set(FAULTS):
        parser.error(f"unknown fault: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch, "home")).seeded()
        inputs = write_corpus(Path(scratch, "in"), DOCUMENTS, PAGES, sparse=True)
        try:
            print_table(measure(fault, options.seconds, home, inputs) for fault in options.faults)
        finally:
            home.stop()


if __name__ == "__main__":
    main()
