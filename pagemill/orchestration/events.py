"""See ending.py."""

from pagemill.orchestration.ending import announce_changes

__all__ = ["announce_changes"]
