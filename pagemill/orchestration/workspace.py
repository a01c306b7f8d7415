"""See start.py."""

from pagemill.orchestration.start import hold_workspace

__all__ = ["hold_workspace"]
