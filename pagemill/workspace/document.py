"""A document put together from its pages: its text, its totals and its status."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from msgspec.structs import replace

from pagemill.engines.cpu.running import strip_running
from pagemill.errors import WorkspaceError
from pagemill.pages import Checkpoint
from pagemill.workspace.checkpoints import Checkpoints
from pagemill.workspace.ledger import DocumentStatus, Result


@dataclass(frozen=True)
class Document:
    pages: Sequence[Checkpoint]
    text: str
    spans: Sequence[tuple[int, int]]  # each page's place in the text, its newline included

    @classmethod
    def assemble(cls, checkpoints: Checkpoints, result: Result) -> "Document":
        found = checkpoints.pages(result.recipes)
        try:
            pages = [found[number] for number in range(1, result.pages + 1)]
        except KeyError as missing:
            raise WorkspaceError(f"the checkpoint of page {missing} is lost or damaged") from None
        readings = strip_running([p.reading for p in pages], keep_margins=result.keep_margins)
        texts = [_ended(reading.text, result) for reading in readings]
        if texts:
            texts[-1] = readings[-1].text
        ends = list(accumulate(map(len, texts)))
        return cls(
            pages=[replace(p, reading=r) for p, r in zip(pages, readings, strict=True)],
            text="".join(texts),
            spans=list(zip([0, *ends], ends, strict=False)),
        )

    def totals(self, started: Result) -> Result:
        count = Counter(page.status for page in self.pages)
        return replace(
            started,
            characters=len(self.text),
            blank=count["blank"],
            suspect=count["suspect"],
            fallback=count["fallback"],
            failed=count["failed"],
            spared=sum(page.recipe in started.recipes[1:] for page in self.pages),
            input_tokens=sum(page.input_tokens for page in self.pages),
            output_tokens=sum(page.output_tokens for page in self.pages),
        )

    def verdict(self, damage: str = "") -> tuple[DocumentStatus, str]:
        """The status and its reason. `damage` says why the file may lack whole pages."""
        bad = [page for page in self.pages if page.status in ("fallback", "failed")]
        reasons = [damage] if damage else []
        if bad:
            more = f" (and {len(bad) - 1} more)" if len(bad) > 1 else ""
            reasons.append(f"page {bad[0].page}{more}: {bad[0].reason}")
        if reasons:
            nothing = all(page.status == "failed" for page in self.pages)
            return "failed" if nothing else "partial", "; ".join(reasons)
        if self.text.strip():
            return "done", ""
        blank = all(page.status == "blank" for page in self.pages)
        return "empty", "every page is blank" if blank else "no text was found"


def _ended(text: str, result: Result) -> str:
    """In Markdown, HTML runs on until a blank line, and would swallow the next page's start."""
    gap = text.endswith("</table>") and not result.is_adopted  # adopted text stays as it was
    return text and text + ("\n\n" if gap else "\n")
