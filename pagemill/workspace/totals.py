"""What the ledger records of a finished document: its totals, and its status with the reason."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from pagemill.config.recipe import REPAIR_VERSION
from pagemill.document import ASSEMBLY_VERSION, Document, Page
from pagemill.workspace.language import languages_of
from pagemill.workspace.ledger import DocumentStatus, Result


def totals(document: Document, started: Result) -> Result:
    assembly = started.assembly if document.verbatim else ASSEMBLY_VERSION
    result = _counted(document.pages, document.text, replace(started, assembly=assembly))
    return with_languages(document, result)


def with_languages(document: Document, result: Result) -> Result:
    main, pages = languages_of(document)
    numbered = zip(document.pages, pages, strict=True)
    others = " ".join(f"{page.number}:{code}" for page, code in numbered if code != main)
    return replace(result, language=main, other_languages=others)


def _counted(pages: Sequence[Page], text: str, started: Result) -> Result:
    count = Counter(page.status for page in pages)
    checked = (page.repair_version for page in pages if page.was_read_by_model)
    return replace(
        started,
        characters=len(text),
        blank=count["blank"],
        suspect=count["suspect"],
        fallback=count["fallback"],
        failed=count["failed"],
        spared=sum(page.recipe in started.recipes[1:] for page in pages),
        repaired=sum(bool(page.reading.repairs) for page in pages),
        input_tokens=sum(page.input_tokens for page in pages),
        output_tokens=sum(page.output_tokens for page in pages),
        second_stage=second_stage(pages),
        cpu_version=min((page.cpu_version for page in pages if page.was_read_on_cpu), default=1),
        repair_version=min(checked, default=REPAIR_VERSION),
        digest=text_digest(text),
    )


def text_digest(text: str) -> str:
    return hashlib.sha1(text.encode()).hexdigest()[:16]


def second_stage(pages: Iterable[Page]) -> tuple[int, int, int]:
    """The pages that a second model was asked for, and its tokens in and out."""
    tokens = [page.second_tokens for page in pages if page.second_tokens]
    return len(tokens), sum(each[0] for each in tokens), sum(each[1] for each in tokens)


def has_drifted(pages: Sequence[Page], text: str, result: Result) -> bool:
    """Whether the checkpoints have changed since the result was recorded."""
    return result != replace(_counted(pages, text, result), repair_version=result.repair_version)


def verdict(
    document: Document, damage: str = "", selection: str = ""
) -> tuple[DocumentStatus, str]:
    """`damage` says why the file may lack whole pages."""
    if not document.pages:
        return "empty", f"it has none of the pages {selection} (--pages)"
    bad = [page for page in document.pages if page.status in ("fallback", "failed")]
    reasons = [damage] if damage else []
    if bad:
        more = f" (and {len(bad) - 1} more)" if len(bad) > 1 else ""
        reasons.append(f"page {bad[0].number}{more}: {bad[0].reason}")
    if reasons:
        nothing = all(page.status == "failed" for page in document.pages)
        return "failed" if nothing else "partial", "; ".join(reasons)
    if document.text.strip():
        return "done", selection and f"only pages {selection} were read (--pages)"
    blank = all(page.status == "blank" for page in document.pages)
    return "empty", "every page is blank" if blank else "no text was found"
