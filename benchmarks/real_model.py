"""Takes real pages through a real model, and leaves four readings of them to be scored.

    python -m benchmarks.real_model FOLDER URL MODEL PDFS...

FOLDER gets the workspaces `raw`, `mended`, `hybrid` and `cpu`. The first has each page's first
answer as it came. The model's answers are recorded in FOLDER/answers. A second run plays those
back through today's code in a minute or two, and needs the server only for a new retry.

For granite-docling on llama.cpp, with the GGUF files of its convert_hf_to_gguf.py:

    llama-server -m granite-q8_0.gguf --mmproj mmproj-bf16.gguf --special -c 8192 -np 1
"""

import asyncio
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import pagemill
from benchmarks.harness import PAGEMILL, Meter, print_table
from benchmarks.load import Row
from benchmarks.recorder import recording
from tests.support.prefect_server import Home

ROWS = {
    "raw": ["--no-repair", "--max-page-retries", "1"],
    "mended": [],
    "hybrid": ["--route", "hybrid"],
    "cpu": ["--engine", "cpu"],
}
# A CPU may take minutes for a page, and a page that it loops on would hold it up for many more.
SLOW_SERVER = [
    "--max-concurrent-requests",
    "2",
    "--request-timeout",
    "3600",
    "--max-page-retries",
    "3",
]


def convert(folder: Path, flags: list[str]) -> Iterator[Row]:
    with Meter(Home(folder / "home")) as meter:
        for name, own in ROWS.items():
            shutil.rmtree(folder / name, ignore_errors=True)
            meter.run([*PAGEMILL, folder / name, *flags, *own], fine=(0, 3))
            summary = pagemill.open_workspace(folder / name).summary()
            yield {
                "Reading": name,
                **{status: summary.pages[status] for status in ("ok", "suspect", "fallback")},
                "Repairs": summary.repairs,
                "Tokens": summary.input_tokens + summary.output_tokens,
            }


def drop_fallbacks(workspace: Path) -> None:
    """What the CPU read in place of a failed answer is no part of the model's own score."""
    documents = pagemill.open_workspace(workspace).documents()
    for markdown in documents.markdown[documents.status == "partial"]:
        (workspace / markdown).write_text("")


async def main(folder: Path, server: str, model: str, pdfs: list[str]) -> None:
    async with recording(server, folder / "answers") as url:
        flags = ["--server", url, "--model", model, *SLOW_SERVER, "--pdfs", *pdfs]
        await asyncio.to_thread(print_table, convert(folder, flags))
    drop_fallbacks(folder / "raw")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3], sys.argv[4:]))
