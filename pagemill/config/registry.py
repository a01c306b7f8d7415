"""Finds engines and exporters by their entry points, Pagemill's own among them."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any, Literal

from pagemill.errors import SetupError, UsageError

Kind = Literal["engine", "exporter"]


def installed(kind: Kind) -> list[str]:
    return sorted(_entry_points(kind).names)


def load(kind: Kind, name: str) -> Any:
    """The class that a package has registered under this name."""
    for entry_point in _entry_points(kind).select(name=name):
        try:
            return entry_point.load()
        except (ImportError, AttributeError) as error:
            raise SetupError(
                f"The {kind} {name} ({entry_point.value}) does not load: {error}. "
                "Install its package again."
            ) from error
    raise UsageError(
        f"There is no {kind} {name!r}. Install the package that has it where Pagemill is."
    )


@cache
def _entry_points(kind: Kind) -> EntryPoints:
    return entry_points(group=f"pagemill.{kind}s")
