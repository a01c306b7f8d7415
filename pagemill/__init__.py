"""Pagemill turns PDFs into Markdown."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Document",
    "PagemillError",
    "Workspace",
    "aconvert",
    "aread",
    "convert",
    "open_workspace",
    "read",
    "retry",
]

if TYPE_CHECKING:
    from pagemill.api.converting import aconvert, convert, retry
    from pagemill.api.reading import aread, read
    from pagemill.api.results import Workspace, open_workspace
    from pagemill.document import Document
    from pagemill.errors import PagemillError
else:
    # Every page process and every command imports this package, and few of them need the API.
    _MODULES = {
        **dict.fromkeys(["aconvert", "convert", "retry"], "api.converting"),
        **dict.fromkeys(["aread", "read"], "api.reading"),
        **dict.fromkeys(["Workspace", "open_workspace"], "api.results"),
        "Document": "document",
        "PagemillError": "errors",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'pagemill' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"pagemill.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
