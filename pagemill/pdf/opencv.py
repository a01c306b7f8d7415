"""OpenCV, loaded when it is first called: that takes longer than reading a page of plain text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any


class _OnFirstUse:
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("cv2"), name)


if TYPE_CHECKING:
    import cv2
else:
    cv2 = _OnFirstUse()

__all__ = ["cv2"]
