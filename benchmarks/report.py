"""The report's cost on a synthetic workspace: python -m benchmarks.report FOLDER DOCUMENTS PAGES

One page in a hundred is flagged, every document is a link to one PDF, and four processes wrote a
timeline of 16 hours. The workspace is made once. The brief report has no time limits here, so
that a busy machine does the same work as an idle one.
"""

import hashlib
import os
import random
import sys
import time
from pathlib import Path

from pagemill import sources
from pagemill.document import Page
from pagemill.report.build import ReportInput, build_report
from pagemill.report.limits import FULL
from pagemill.settings import Settings
from pagemill.workspace import segments
from pagemill.workspace.ledger import Ledger, Result
from pagemill.workspace.store import Store
from pagemill.workspace.summary import summarise
from tests.report.making import PATIENT, RECIPE, Workspace, page, steady
from tests.support.corpus import answer_text, write_pdf


def make(folder, documents, pages):
    workspace, chance = Workspace(folder / "out"), random.Random(0)
    pdf = write_pdf(folder / "one.pdf", 1, min(pages // documents + 1, 1000))
    stamp = workspace.source(pdf).stamp
    text = answer_text(1, 1) * 2
    kinds = [
        page(text),
        page(text, "suspect", 'it omits text: "x"'),
        page(text, "fallback", "loop"),
    ]
    for number in range(documents):
        path = folder / f"{number}.pdf"
        path.symlink_to(pdf)
        count = pages // documents + (number < pages % documents)
        rendered = chance.choices(kinds, [990, 8, 2], k=count)
        content = hashlib.sha256(b"%d" % number).hexdigest()
        file = folder / f"out/state/pages/{content[:2]}/{content}/pages.seg"
        file.parent.mkdir(parents=True)
        records = (Page(number=n, recipe=RECIPE.keys[0], **p) for n, p in enumerate(rendered, 1))
        file.write_bytes(segments.encode(records))
        flags = {"suspect": rendered.count(kinds[1]), "fallback": rendered.count(kinds[2])}
        workspace.record(
            sources.Source(str(path), path.name, stamp),
            status="partial" if flags["fallback"] else "done",
            reason="page 1: loop" if flags["fallback"] else "",
            result=Result(content=content, recipes=RECIPE.keys, pages=count, **flags),
        )
    for process in "abcd":
        seconds = 16 * 3600 if pages > 10_000 else 60
        workspace.timeline(1, steady(seconds, process=process, rate=1, down=range(9000, 9300)))


def timed(label, work):
    cpu, wall = sum(os.times()[:4]), time.monotonic()
    result = work()
    cpu, wall = sum(os.times()[:4]) - cpu, time.monotonic() - wall
    print(f"{label}: {cpu:.2f} CPU s, {wall:.2f} s")
    return result


def main(folder, documents, pages):
    if not folder.exists():
        make(folder, documents, pages)
    store = Store(str(folder / "out"), Settings())
    ledger = Ledger(store)
    summary = timed("ledger", lambda: ledger.refresh() or summarise(store, ledger))
    report = ReportInput(store, ledger, summary, Settings())
    for name, limits in (("brief", PATIENT), ("full", FULL)):
        html = timed(name, lambda limits=limits: build_report(report, limits))
        (folder / f"{name}.html").write_bytes(html)
        whole = b"These counts cover" not in html
        print(f"  {len(html) / 1e6:.1f} MB, {html.count(b'<img')} pictures, all counted: {whole}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]), int(sys.argv[3]))
