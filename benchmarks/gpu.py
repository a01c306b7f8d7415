"""Default flags against a simulated GPU whose steps slow down and whose KV cache fills.

    python -m benchmarks.gpu [card] [node]

`card` compares a whole run with the best fixed concurrency, which is worked out for a client that
costs nothing. `node` has eight cards with a small model, which outrun a Prefect task for each page.
Time counts from the first request to the last answer.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import PAGEMILL, Meter, print_table, write_corpus
from benchmarks.load import Row
from tests.support.gpu import CARDS, PROMPT_TOKENS, Card, GpuSimulator, answer_tokens, best_fixed
from tests.support.prefect_server import Home

PAGES = 80  # in a document
DOCUMENTS = {"24 GB": 8, "80 GB": 25}
SMALL_MODEL = Card(2_000_000, 0.002, 10e-9, 8e-6, batch=1024)
NODE_DOCUMENTS = 100


def convert(server: GpuSimulator, documents: int, *flags: str) -> float:
    """Gives the pages a second."""
    with tempfile.TemporaryDirectory() as root, Meter(Home(Path(root, "home"))) as meter, server:
        write_corpus(pdfs := Path(root, "in"), documents, PAGES, sparse=True)
        meter.run([*PAGEMILL, Path(root, "out"), "--server", server.url, "--pdfs", pdfs, *flags])
    return len(server.answered) / (server.ended_at[-1] - server.began_at)


def one_card() -> Iterator[Row]:
    for name, documents in DOCUMENTS.items():
        rate = convert(server := GpuSimulator(card=CARDS[name]), documents)
        sizes = [(PROMPT_TOKENS, answer_tokens(page)) for page in server.requests]
        level, seconds = best_fixed(CARDS[name], sizes)
        yield {
            "Card": name,
            "Pages a second": f"{rate:.2f}",
            "Best fixed concurrency": level,
            "Share of its pace": f"{rate * seconds / len(sizes):.1%}",
            "Preempted": f"{server.preempted} of {len(sizes):,}",
        }


def node() -> Iterator[Row]:
    for unit in ("document", "auto", "page"):
        server = GpuSimulator(card=SMALL_MODEL, copies=8)
        rate = convert(server, NODE_DOCUMENTS, "--task-per", unit)
        yield {"--task-per": unit, "Pages a second": f"{rate:.1f}", "Preempted": server.preempted}


def main() -> None:
    parts = {"card": one_card, "node": node}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    print("The GPU is simulated.")
    for name in parser.parse_args().parts:
        print_table(parts[name]())


if __name__ == "__main__":
    main()
