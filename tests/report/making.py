"""Workspaces written directly, with whatever pages and timelines a test needs."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace as changed
from pathlib import Path

from pagemill import sources
from pagemill.config.recipe import Recipe
from pagemill.document import Page, Reading, parse_blocks
from pagemill.report.build import ReportInput, build_report
from pagemill.report.limits import BRIEF
from pagemill.settings import Settings
from pagemill.workspace import runs, segments, version
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import Entry, Ledger, Result, totals, verdict
from pagemill.workspace.store import Store
from pagemill.workspace.summary import summarise

RECIPE = Recipe(model="some/model", profile="generic", longest_side=1288)
PATIENT = changed(BRIEF, reading_seconds=200, render_seconds=200)  # for a loaded machine
NO_PICTURES = changed(PATIENT, render_seconds=0)


def page(text="Some text.", status="ok", reason="", header=(), engine="vlm", **reading):
    reading = Reading(blocks=[*header, *parse_blocks(text)], engine=engine, **reading)
    return {"status": status, "reason": reason, "reading": reading}


class Workspace:
    def __init__(self, location, settings=None):
        self.store = Store(str(location), Settings())
        self.ledger = Ledger(self.store)
        version.mark_workspace(self.store)
        runs.begin_run(self.store, 1, RECIPE, settings or {})

    def source(self, name):
        [found] = sources.discover([str(name)], Settings(), workspace=self.store, skipped=print)
        return found

    def add(self, source, *pages, data=None, unfinished=0, recipes=RECIPE.keys):
        """`source` is a Source, a file, or just a name for a file that has gone."""
        if isinstance(source, Path):
            data = data or source.read_bytes()
            source = self.source(source)
        elif isinstance(source, str):
            source = sources.Source(f"/gone/{len(self.ledger.entries)}.pdf", source, "stamp")
        content = hashlib.sha256(data or source.location.encode()).hexdigest()
        result = Result(content=content, recipes=recipes, pages=len(pages) + unfinished)
        records = [Page(number=n, recipe=recipes[0], **p) for n, p in enumerate(pages, 1)]
        checkpoints = Checkpoints(self.store, content)
        for record in records:
            checkpoints.add(record)
        if unfinished:
            return self.record(source, status="pending", started=result)
        checkpoints.compact()
        document = checkpoints.document(source.name, result)
        status, reason = verdict(document)
        return self.record(source, status=status, reason=reason, result=totals(document, result))

    def fail(self, name, reason):
        source = sources.Source(f"/gone/{len(self.ledger.entries)}.pdf", name)
        return self.record(source, status="failed", reason=reason)

    def record(self, source, **fields):
        number = len(self.ledger.entries)
        markdown = f"markdown/{number}.md"
        entry = Entry(
            source=source, name=source.name, number=number, markdown=markdown, run=1, **fields
        )
        self.ledger.record(entry)
        return entry

    def timeline(self, run, samples):
        self.store.write(segments.new_name(f"state/runs/{run:06d}"), segments.encode(samples))
        runs.begin_run(self.store, run, RECIPE, {})

    def html(self, limits=NO_PICTURES, **more):
        summary = summarise(self.store, self.ledger)
        report = ReportInput(self.store, self.ledger, summary, Settings(), **more)
        with ThreadPoolExecutor(1) as thread:  # Playwright's event loop may be running in this one
            return thread.submit(build_report, report, limits).result().decode()


def steady(seconds, *, process="a", start=1.8e9, rate=5, down=range(0), running=24):
    """The samples of a process that reads `rate` pages a second, except while it is `down`."""
    pages = 0
    for second in range(0, seconds + 1, 2):
        if second in down:
            yield runs.Sample(start + second, process, pages, down=1)
        else:
            yield runs.Sample(start + second, process, pages, 0, 30, 26, running, 2)
            pages += 2 * rate
