"""The vLLM server that Pagemill installs, starts, shares, restarts and stops."""

from importlib import import_module
from typing import TYPE_CHECKING

from pagemill.serving.launcher.gpus import has_gpu

__all__ = ["ManagedServer", "expected_copies", "has_gpu"]

if TYPE_CHECKING:
    from pagemill.serving.launcher.flags import expected_copies
    from pagemill.serving.launcher.server import ManagedServer
else:
    # Reading on the CPU asks only whether there is a GPU.
    def __getattr__(name: str) -> object:
        if module := {"ManagedServer": "server", "expected_copies": "flags"}.get(name):
            return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(name)
