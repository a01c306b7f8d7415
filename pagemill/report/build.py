"""From a workspace to the bytes of its report."""

import asyncio
import base64
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pagemill import __version__
from pagemill.common.messages import command
from pagemill.config.loading import flags_of
from pagemill.report import charts
from pagemill.report.findings import FLAGS, ShownPage, find_pages
from pagemill.report.jobs import Picture
from pagemill.report.limits import FULL, ReportLimits
from pagemill.report.listing import group_documents, problems_first, workspace_address
from pagemill.report.pictures import TOO_LARGE, TOO_LATE, render_pictures
from pagemill.report.templating import TEMPLATES, THEME, new_environment
from pagemill.report.timeline import read_timelines
from pagemill.settings import Settings
from pagemill.sources.skipped import SKIPPED_FILE, read_skipped
from pagemill.workspace.ledger import Ledger
from pagemill.workspace.runs import last_run
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary


@dataclass(frozen=True)
class ReportInput:
    """What the caller has already read from the workspace."""

    store: Store
    ledger: Ledger
    summary: Summary
    settings: Settings
    running: str = ""  # who holds the workspace, if a run is in progress
    error: str = ""  # what stopped the run that has just ended
    output: Path | None = None  # where it is to be written, if not into the workspace


def build_report(report: ReportInput, limits: ReportLimits) -> bytes:
    """It runs an event loop of its own, so an async caller needs a thread for it."""
    store, entries = report.store, report.ledger.entries.values()
    last = last_run(store)
    findings = find_pages(store, entries, limits)

    async def render() -> dict[ShownPage, Picture | str]:
        shown_pages = findings.flagged + findings.repaired + findings.sample
        # The template compiles while the page process starts.
        compiled = asyncio.create_task(asyncio.to_thread(_template))
        pictures = await render_pictures(shown_pages, report.settings, limits)
        await compiled
        return pictures

    timelines = read_timelines(store, entries, last.number if last else 0, limits)
    pictures = asyncio.run(render())
    access = flags_of(report.settings.workspace_access())  # a workspace cannot store these
    html = _template()(
        report=report,
        summary=report.summary,
        recipe=last.recipe if last else None,
        timelines=timelines,
        troubled=group_documents([e for e in entries if not e.gone], "failed", "partial"),
        set_aside=group_documents(entries, "filtered", "empty"),
        skipped=read_skipped(store),
        skipped_file=SKIPPED_FILE,
        listed=problems_first(entries, limits.listed),
        workspace_address=workspace_address(store, report.settings, report.output),
        findings=findings,
        anchors={
            (e.entry.name, e.page.number): f"page-{e.entry.number}-{e.page.number}"
            for e in findings.flagged
        },
        flagged_pages=sum(report.summary.pages[flag] for flag in FLAGS),
        repaired_pages=sum(entry.result.repaired for entry in entries if entry.result),
        pictures=pictures,
        over_limit=() if limits is FULL else (TOO_LARGE, TOO_LATE),
        brief=limits is not FULL,
        command=lambda name, *flags: command("pagemill", name, store.url, *flags, *access),
        now=time.time(),
    )
    return html.encode(errors="replace")


@cache
def _template() -> Callable[..., str]:
    environment = new_environment(TEMPLATES)
    style = "".join(path.read_text(encoding="utf-8") for path in (THEME, TEMPLATES / "report.css"))
    environment.filters.update(base64=_base64)
    environment.globals.update(
        charts_of=charts.charts_of,
        shares=charts.shares,
        style=style,
        style_hash=_base64(hashlib.sha256(style.encode()).digest()),
        version=__version__,
    )
    for part in ("totals", "runs", "reasons", "documents", "pages"):
        environment.get_template(f"{part}.jinja")
    return environment.get_template("report.jinja").render


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
