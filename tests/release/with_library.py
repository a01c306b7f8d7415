"""`python -m pagemill`, with the PDFs of tests/fixtures/library at memory://library.

A workspace records where its inputs are, and this address is the same on every machine.
"""

import runpy
from datetime import UTC, datetime
from pathlib import Path

import fsspec

if __name__ == "__main__":
    memory = fsspec.filesystem("memory")
    for pdf in (Path(__file__).parents[1] / "fixtures" / "library").glob("*.pdf"):
        memory.pipe(f"/library/{pdf.name}", pdf.read_bytes())
        file = memory.store[f"/library/{pdf.name}"]
        file.created = file.modified = datetime(2025, 1, 1, tzinfo=UTC)  # so it is unchanged
    runpy.run_module("pagemill", run_name="__main__")
