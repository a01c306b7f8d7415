"""See start.py."""

from pagemill.orchestration.start import load_credentials

__all__ = ["load_credentials"]
