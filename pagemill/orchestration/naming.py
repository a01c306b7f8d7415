"""The names of flow runs, and the tags and events by which automations and pruning know them."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

from coolname.data import config as coolname_lists
from prefect.runtime import flow_run

from pagemill.common.messages import printable, shortened

if TYPE_CHECKING:
    from pagemill.workspace.batches import Manifest


# Tags of deployments, which their runs inherit.
WATCHED = "pagemill"
RESUMABLE = "resumes-after-crash"

MAX_RESUMES = 3  # how often the automations schedule a crashed run again

# Tags that a run gets as it ends.
ALL_FAILED = "all-failed"
MOSTLY_SUSPECT = "mostly-suspect"
NO_INPUTS = "no-inputs"
IDLE = "idle"
OUTCOME_TAGS = (ALL_FAILED, MOSTLY_SUSPECT, NO_INPUTS, IDLE)

PROBLEM_EVENT = "pagemill.new-problem"
CHANGE_EVENT = "pagemill.workspace.changed"

_REASON_LETTERS = 140
# The UI's form offers one of these, a hyphen and an animal.
_OFFERED = re.compile(
    "(Awesome|Ergonomic|Fantastic|Generic|Gorgeous|Handcrafted|Handmade|Incredible|Intelligent"
    "|Licensed|Practical|Refined|Rustic|Sleek|Small|Tasty|Unbranded)-[^-]{1,6}"
)


def after_workspace() -> str:
    """A flow run's name. It replaces only one that Prefect generated."""
    name = str(flow_run.name)
    is_ours = name.startswith(f"{_default_name()}: ")  # with the reason of an earlier attempt
    return _default_name() if is_ours or is_generated(name) else name


def _default_name() -> str:
    return f"{flow_run.flow_name} {folder_name(str(flow_run.parameters['workspace']))}"


def with_reason(name: str, reason: str) -> str:
    """Of all that a run can say, only its name is in the list and on its page's first screen."""
    if name != _default_name() or not reason:
        return name
    return f"{name}: {shortened(reason.rstrip('.'), _REASON_LETTERS)}"


def batch_name(workspace: str, manifest: "Manifest") -> str:
    first, *others = manifest.entries
    more = f" and {len(others):,} more" if others else ""
    return f"{folder_name(workspace)}: {printable(first.name.rpartition('/')[2])}{more}"


def folder_name(workspace: str) -> str:
    return printable(workspace.strip().rstrip("/").rpartition("/")[2])


def is_generated(name: str) -> bool:
    """Prefect keeps no record of whether a name was typed, so only its words can tell."""
    words = name.split("-")
    return bool(_OFFERED.fullmatch(name)) or (len(words) > 1 and set(words) <= _generators_words())


@cache
def _generators_words() -> set[str]:
    listings: dict[str, Any] = coolname_lists
    return {word for listing in listings.values() for word in listing.get("words", ())}
