"""Pagemill turns PDFs into Markdown."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["PagemillError", "Workspace", "aconvert", "convert", "open_workspace", "retry"]

if TYPE_CHECKING:
    from pagemill.api import Workspace, aconvert, convert, open_workspace, retry
    from pagemill.errors import PagemillError
else:
    # Every page process and every command imports this package, and few of them need the API.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pagemill' has no attribute {name!r}")
        from importlib import import_module

        module = "errors" if name == "PagemillError" else "api"
        return getattr(import_module(f"pagemill.{module}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
