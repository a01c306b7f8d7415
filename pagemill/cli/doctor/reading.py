"""`pagemill doctor --read`: generated pages through the real model, as a conversion sends them."""

import asyncio
import re
import textwrap
from collections.abc import AsyncIterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from PIL import Image, ImageDraw

from pagemill.cli.doctor import Finding, printing_logs
from pagemill.common.concurrency import Permit, task_group
from pagemill.common.messages import plural
from pagemill.common.scratch import scratch_folder
from pagemill.config.credentials import Credentials
from pagemill.engines.choice import choose_recipe, wants_model
from pagemill.engines.jobs import WORKER
from pagemill.engines.protocol import Cost, PageContext
from pagemill.engines.reader import Reader, open_file
from pagemill.pdf.handle import stamp_of
from pagemill.pdf.pool import Pool, usable_cores
from pagemill.settings import Settings

PAGES = 8  # unless --max-pages gives a number
MIN_SIMILARITY = 0.9
TEXT = """\
The harbour office opens at seven each morning and closes when the last ferry has left. Between \
March and October the crossing takes 45 minutes, and bicycles travel without charge.

In 2019 the council rebuilt the northern pier at a cost of 3,280,000 pounds. The work was finished \
two weeks early, although storms had twice carried away the scaffolding.

Visitors who wish to see the lighthouse should ask for the key at the bakery. There are 126 steps, \
and from the gallery one can count eleven islands on a clear day."""
_LETTER_AT_150_DPI = (1275, 1650)


@dataclass(frozen=True)
class ReadPage:
    number: int
    problem: str  # empty if its text is right
    cost: Cost


async def check(settings: Settings, api_key: str | None) -> AsyncIterator[Finding]:
    if not wants_model(settings):
        yield Finding("There is no model to try. Name one with --server or --engine vlm.", True)
        return
    settings = settings.model_copy(update={"second_server": [], "second_model": None})
    recipe = await choose_recipe(settings, api_key, wait=False)
    async with Pool(WORKER, settings.processes or usable_cores(), settings) as pool:
        reader = Reader(settings, recipe, Credentials(api_key), pool)
        with scratch_folder() as folder, printing_logs():
            tasks = []
            async with reader.running(), task_group() as group:
                for number in range(1, (settings.max_pages or PAGES) + 1):
                    permit = await reader.pages_ahead.acquire()
                    path = folder / f"{number}.png"
                    tasks.append(group.create_task(_read(reader, settings, path, number, permit)))
    for finding in summarise([task.result() for task in tasks]):
        yield finding


def summarise(pages: list[ReadPage]) -> list[Finding]:
    wrong = [page for page in pages if page.problem]
    verdict = f"{len(pages) - len(wrong)} of {plural(len(pages), 'test page')} came back right."
    if wrong:
        verdict += (
            f" Page {wrong[0].number}: {wrong[0].problem}. Check that the model reads images, and "
            "that --profile fits it."
        )
    findings = [Finding(verdict, problem=bool(wrong))]
    if requests := [request for page in pages for request in page.cost.requests]:
        # From the first request, so that the time to start a server is left out.
        seconds = max(end for _, end in requests) - min(start for start, _ in requests)
        tokens = sum(page.cost.output_tokens for page in pages)
        findings.append(
            Finding(
                f"{len(pages) / seconds:.3g} pages and {tokens / seconds:,.0f} output tokens a "
                f"second, over {seconds:.1f} s. These pages are short, and a few do not fill a "
                "GPU: --max-pages sends more, and `pagemill estimate` measures your own."
            )
        )
    return findings


def compare(text: str) -> str:
    """What is wrong with this reading of a test page, if anything. Markup does not count."""
    expected, found = (re.findall(r"\w+", each.lower()) for each in (TEXT, text))
    similarity = SequenceMatcher(None, expected, found, autojunk=False).ratio()
    if similarity < MIN_SIMILARITY:
        return f"its words agree to {similarity:.0%}, and it begins {' '.join(text.split())[:60]!r}"
    if misread := [word for word in expected if word.isdigit() and word not in found]:
        return f"the number {misread[0]} is missing or misread"
    return ""


async def _read(
    reader: Reader, settings: Settings, path: Path, number: int, permit: Permit
) -> ReadPage:
    await asyncio.to_thread(_write_page, path, number)
    spare = path.with_suffix(".pdf")
    file = await open_file(reader.pool, path, stamp_of(path), spare, settings, Credentials())
    context = PageContext(reader.pool, file, 1, permit)
    context.is_test_page = True
    page = await reader.read_page(context)
    path.unlink()
    was_answered = page.status in ("ok", "suspect") and not page.was_read_on_cpu
    problem = compare(page.reading.text) if was_answered else page.reason or "it got no answer"
    return ReadPage(number, problem, context.cost)


def _write_page(path: Path, number: int) -> None:
    """An image, so that no text layer can mend the answer. No two are alike, to defeat caches."""
    page = Image.new("L", _LETTER_AT_150_DPI, "white")
    paragraphs = "\n\n".join(textwrap.fill(each, 70) for each in TEXT.split("\n\n"))
    corner = (130 + number % 50, 250 + number // 50 % 500)
    ImageDraw.Draw(page).multiline_text(corner, paragraphs, font_size=28, spacing=12)
    page.save(path, dpi=(150, 150), compress_level=1)
