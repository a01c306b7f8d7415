"""The language of a document and of each of its pages, whatever engine read them."""

from pagemill.workspace.language.detector import preload_detector
from pagemill.workspace.language.judging import UNDETERMINED, languages_of

__all__ = ["UNDETERMINED", "languages_of", "preload_detector"]
