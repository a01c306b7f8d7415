"""`pagemill status` for a workspace that olmOCR made and Pagemill has not yet adopted."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from pagemill.common.messages import command, plural, printable
from pagemill.document import PageStatus
from pagemill.workspace import olmocr
from pagemill.workspace.ledger import DocumentStatus
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary


def describe(summary: Summary, dropped: int, workspace: str) -> Iterator[str]:
    yield f"{printable(summary.workspace)} is olmOCR's: {summary.describe()}."
    yield f"Tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out."
    if pending := summary.documents["pending"]:
        unreached = pending - dropped
        yield f"olmOCR dropped {plural(dropped, 'input')}, and never reached {unreached:,}."
    yield f"To adopt it and convert the rest: {command('pagemill', workspace)}"


def survey(store: Store) -> tuple[Summary, int]:
    """The totals, and how many inputs olmOCR dropped. An untouched tarball counts as one."""
    documents = Counter(dict.fromkeys(get_args(DocumentStatus), 0))
    pages = Counter(dict.fromkeys((*get_args(PageStatus), "pending"), 0))
    names: set[str] = set()
    tokens_in = tokens_out = 0
    files = olmocr.result_files(store)
    for file in files:
        for document in olmocr.finished(store.read(file) or b""):
            if document and document.name not in names:
                names.update((document.name, document.name.partition("::")[0]))
                statuses = [page.status for page in document.pages]
                documents["partial" if "fallback" in statuses else "done"] += 1
                pages.update(statuses)
                tokens_in += sum(page.input_tokens for page in document.pages)
                tokens_out += sum(page.output_tokens for page in document.pages)
    ended, dropped = set(files), 0
    for item, paths in olmocr.work_items(store, store.read(olmocr.INDEX)).items():
        lacking = sum(path not in names for path in paths)
        documents["pending"] += lacking
        dropped += lacking * (f"results/output_{item}.jsonl" in ended)
    summary = Summary(
        store.url, dict(documents), dict(pages), input_tokens=tokens_in, output_tokens=tokens_out
    )
    return summary, dropped
