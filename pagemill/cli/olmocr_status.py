"""`pagemill status` for a workspace that olmOCR made and Pagemill has not yet adopted."""

import json
import shlex
from collections import Counter
from typing import get_args

from pagemill.document import PageStatus
from pagemill.errors import ExitCode
from pagemill.settings import Settings
from pagemill.wording import plural, printable
from pagemill.workspace import olmocr
from pagemill.workspace.ledger import DocumentStatus
from pagemill.workspace.store import Store
from pagemill.workspace.summary import Summary
from pagemill.workspace.version import is_workspace


def applies(workspace: str, settings: Settings) -> bool:
    store = Store(workspace, settings)
    return not is_workspace(store) and olmocr.is_olmocr_workspace(store)


def run(workspace: str, settings: Settings, *, as_json: bool) -> ExitCode:
    summary, dropped = _survey(Store(workspace, settings))
    if as_json:
        figures = {key: value for key, value in vars(summary).items() if key != "exit_code"}
        print(json.dumps(figures | {"model": None, "running": None}, indent=2))
        return ExitCode.OK
    print(f"{printable(summary.workspace)} is olmOCR's: {summary.describe()}.")
    print(f"Tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out.")
    if pending := summary.documents["pending"]:
        print(
            f"olmOCR dropped {plural(dropped, 'input')}, and never reached {pending - dropped:,}."
        )
    print(f"To adopt it and convert the rest: pagemill {printable(shlex.quote(workspace))}")
    return ExitCode.OK


def _survey(store: Store) -> tuple[Summary, int]:
    """No input is opened, so a tarball of which nothing is finished counts as one input."""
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
