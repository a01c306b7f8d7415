"""The names of flow runs, which replace only those that Prefect made up."""

import re
from functools import cache
from typing import Any

from coolname.data import config as coolname_lists
from prefect.runtime import flow_run

from pagemill.common.messages import printable, shortened
from pagemill.workspace.manifests import Manifest

_REASON_LETTERS = 140
# The UI's form offers one of these, a hyphen and an animal.
_OFFERED = re.compile(
    "(Awesome|Ergonomic|Fantastic|Generic|Gorgeous|Handcrafted|Handmade|Incredible|Intelligent"
    "|Licensed|Practical|Refined|Rustic|Sleek|Small|Tasty|Unbranded)-[^-]{1,6}"
)


def after_workspace() -> str:
    name = str(flow_run.name)
    is_ours = name.startswith(f"{usual_name()}: ")  # with the reason of an earlier attempt
    return usual_name() if is_ours or is_made_up(name) else name


def usual_name() -> str:
    return f"{flow_run.flow_name} {folder_name(str(flow_run.parameters['workspace']))}"


def with_reason(name: str, reason: str) -> str:
    """Of all that a run can say, only its name is in the list and on its page's first screen."""
    if name != usual_name() or not reason:
        return name
    return f"{name}: {shortened(reason.rstrip('.'), _REASON_LETTERS)}"


def batch_name(workspace: str, manifest: Manifest) -> str:
    first, *others = manifest.entries
    more = f" and {len(others):,} more" if others else ""
    return f"{folder_name(workspace)}: {printable(first.name.rpartition('/')[2])}{more}"


def folder_name(workspace: str) -> str:
    return printable(workspace.strip().rstrip("/").rpartition("/")[2])


def is_made_up(name: str) -> bool:
    """Prefect keeps no record of whether a name was typed, so only its words can tell."""
    words = name.split("-")
    return bool(_OFFERED.fullmatch(name)) or (len(words) > 1 and set(words) <= _servers_words())


@cache
def _servers_words() -> set[str]:
    listings: dict[str, Any] = coolname_lists
    return {word for listing in listings.values() for word in listing.get("words", ())}
