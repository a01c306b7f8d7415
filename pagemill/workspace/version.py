"""workspace.json: what marks a folder as a workspace, and says which format it is in."""

import json

from pagemill import __version__
from pagemill.errors import UsageError, WorkspaceError
from pagemill.workspace.store import Store

FORMAT = 1
_NAME = "workspace.json"


def is_workspace(store: Store) -> bool:
    """Whether a workspace is there. One in a format that this release lacks is refused."""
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


def mark_workspace(store: Store) -> None:
    if not is_workspace(store):
        store.write(_NAME, json.dumps({"format": FORMAT}).encode() + b"\n")
