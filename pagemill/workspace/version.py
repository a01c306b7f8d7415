"""workspace.json: what marks a folder as a workspace, and says which format it is in.

It names the assembly too, unless a migration is under way.
"""

import json

from pagemill import __version__
from pagemill.document import ASSEMBLY_VERSION
from pagemill.errors import UsageError, WorkspaceError
from pagemill.workspace.olmocr import is_olmocr_workspace
from pagemill.workspace.store import Store

FORMAT = 3
_NAME = "workspace.json"
_FILES = ("documents.parquet", "pages.parquet", "report.html")
_FOLDERS = ("markdown", "results", "pages.parquet")


def is_workspace(store: Store) -> bool:
    """Whether a workspace is there. One in a format that this release lacks is refused."""
    if store.local and store.local.is_file():
        raise UsageError(
            f"{store.url} is a file, and a workspace is a folder. Name the workspace first, and "
            "the inputs after --pdfs: pagemill out --pdfs paper.pdf"
        )
    data = store.read(_NAME)
    if data is None:
        return False
    try:
        found = int(json.loads(data)["format"])
    except (ValueError, KeyError, TypeError):
        raise WorkspaceError(
            f"{store.url}/{_NAME} is not Pagemill's, or is damaged. Choose another folder, or "
            f'restore the file, which holds {{"format": {FORMAT}}}.'
        ) from None
    if found > FORMAT:
        raise WorkspaceError(
            f"{store.url} is in workspace format {found}, and Pagemill {__version__} reads "
            f"formats up to {FORMAT}. Upgrade Pagemill to open it; nothing was changed."
        )
    return True


def require_workspace(store: Store) -> None:
    if not is_workspace(store):
        raise UsageError(
            f"There is no workspace at {store.url}. To make one: pagemill WORKSPACE --pdfs PATH"
        )


def require_adoptable(store: Store) -> None:
    """A workspace of Pagemill's, or one of olmOCR's that can become one."""
    if not is_olmocr_workspace(store):
        require_workspace(store)
    elif not is_workspace(store):
        refuse_foreign_files(store)


def refuse_foreign_files(store: Store) -> None:
    """A new workspace must not take the place of anything that is there."""
    taken = [name for name in store.list("") if name in _FILES]
    taken += [f"state/{name}" for name in store.list("state") if not name.startswith("lock")]
    for folder in ("pages.parquet",) if is_olmocr_workspace(store) else _FOLDERS:
        if store.list(folder) or (store.local and any((store.local / folder).glob("*"))):
            taken.append(f"{folder}/")
    if taken and not is_workspace(store):  # a rival may have begun it meanwhile
        raise UsageError(
            f"{store.url} is not a workspace, but has {', '.join(taken)}, which a run would "
            "write over. Move that away, or name a new folder as the workspace."
        )


def is_current(store: Store) -> bool:
    """Whether it needs no migration."""
    if not store.is_migrated:
        store.is_migrated = store.read(_NAME) in (None, _mark(assembly=ASSEMBLY_VERSION))
    return store.is_migrated


def claim(store: Store) -> None:
    """Begins a workspace, or keeps older releases out of one that is to be migrated."""
    store.is_migrated = False  # an older release may have had the lock until now
    if not is_workspace(store):
        mark_workspace(store)
    elif not is_current(store):
        store.write(_NAME, _mark())


def mark_workspace(store: Store) -> None:
    store.write(_NAME, _mark(assembly=ASSEMBLY_VERSION))


def _mark(**more: int) -> bytes:
    return json.dumps({"format": FORMAT, **more}).encode() + b"\n"
