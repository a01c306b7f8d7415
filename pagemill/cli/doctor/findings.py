"""See __init__.py."""

from pagemill.cli.doctor import Finding, printing_logs

__all__ = ["Finding", "printing_logs"]
