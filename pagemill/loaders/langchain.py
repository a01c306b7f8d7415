"""For LangChain, in the extra `langchain`."""

from collections.abc import Iterator
from typing import Any

from langchain_core.document_loaders import BaseLoader
from langchain_core.documents import Document

from pagemill.loaders import Loadable, load_chunks


class PagemillLoader(BaseLoader):
    """A document for each chunk of a file or a workspace. `settings` are `pagemill.read`'s."""

    def __init__(
        self,
        source: Loadable,
        *,
        size: int | None = None,
        tokenizer: str | None = None,
        **settings: Any,
    ) -> None:
        self._arguments = source, size, tokenizer, settings

    def lazy_load(self) -> Iterator[Document]:
        for passage in load_chunks(*self._arguments):
            yield Document(passage.text, id=passage.id, metadata=passage.metadata)
