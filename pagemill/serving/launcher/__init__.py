"""The vLLM server that Pagemill installs, starts, shares, restarts and stops."""

from pagemill.serving.launcher.gpus import has_gpu
from pagemill.serving.launcher.placement import expected_copies
from pagemill.serving.launcher.server import ManagedServer

__all__ = ["ManagedServer", "expected_copies", "has_gpu"]
