"""The finished pages of one file's content, whatever names that content goes by."""

from collections.abc import Iterable

from pagemill.document import Document, Page
from pagemill.errors import WorkspaceError
from pagemill.recipe import CPU_VERSION
from pagemill.workspace import segments
from pagemill.workspace.format_1 import StoredPage
from pagemill.workspace.ledger import Result
from pagemill.workspace.store import Store

COMPACTED = f"pages{segments.SUFFIX}"
_WORTH = {"failed": 0, "fallback": 1, "suspect": 2, "blank": 3, "ok": 3}


class Checkpoints:
    def __init__(self, store: Store, content: str) -> None:
        self._store = store
        self._folder = f"state/pages/{content[:2]}/{content}"
        self._best: dict[tuple[str, int], Page] = {}
        self._loose: list[str] = []
        self.log = segments.Log(store, self._folder)

    @classmethod
    def load(cls, store: Store, content: str, *, finished: bool = False) -> "Checkpoints":
        """`finished` reads only what the last `compact` wrote, in a single request."""
        self = cls(store, content)
        compacted = f"{self._folder}/{COMPACTED}"
        if finished:
            found = {compacted: store.read(compacted) or b""}
        else:
            found = segments.read_folder(store, self._folder)
        self._loose = [name for name in found if name != compacted]
        for data in found.values():
            for stored in segments.decode(data, StoredPage):
                self._keep(stored.migrated())
        return self

    def add(self, checkpoint: Page) -> None:
        self.log.append(checkpoint)
        self._keep(checkpoint)

    def pages(self, recipes: Iterable[str]) -> dict[int, Page]:
        """Each finished page under the first of the recipe keys that has it."""
        pages: dict[int, Page] = {}
        for wanted in recipes:
            for (recipe, page), checkpoint in self._best.items():
                if recipe == wanted:
                    pages.setdefault(page, checkpoint)
        return pages

    def pages_of(self, result: Result) -> dict[int, Page]:
        """Those of a conversion's pages that are finished."""
        found = self.pages(result.recipes)
        return {number: found[number] for number in result.numbers if number in found}

    def document(self, name: str, result: Result) -> Document:
        found = self.pages(result.recipes)
        try:
            pages = [found[number] for number in result.numbers]
        except KeyError as missing:
            raise WorkspaceError(f"the checkpoint of page {missing} is lost or damaged") from None
        return Document.assemble(
            name,
            pages,
            version=result.assembly,
            keep_margins=result.keep_margins,
            verbatim=result.is_adopted,
        )

    def compact(self) -> None:
        """Fold all segments into one. Other recipes' pages stay, so going back to one is free."""
        if not self._loose and not self.log.names and not self.log.dirty:
            return
        records = (self._best[key] for key in sorted(self._best))
        self._store.write(f"{self._folder}/{COMPACTED}", segments.encode(records))
        self._store.delete(*self._loose, *self.log.retire())
        self._loose = []

    def _keep(self, new: Page) -> None:
        key = (new.recipe, new.number)
        old = self._best.get(key)
        if old is None or _rank(new) >= _rank(old):
            self._best[key] = new


def _rank(page: Page) -> tuple[float, ...]:
    """The better result wins, then the later run's, so a retry can never make a page worse.

    A newer CPU engine's `suspect` does outrank an older one's `ok`, as it checks more.
    """
    worth = _WORTH[page.status]
    version = page.cpu_version if page.was_read_on_cpu else CPU_VERSION
    return min(worth, _WORTH["suspect"]), version, worth, page.reading.agreement or 0, page.run
