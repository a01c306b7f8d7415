"""The vLLM server that Pagemill installs, starts, shares, restarts and stops."""

from pagemill.serving.launcher.gpus import has_gpu
from pagemill.serving.launcher.server import ManagedServer

__all__ = ["ManagedServer", "has_gpu"]
