"""For LlamaIndex, in the extra `llamaindex`."""

from collections.abc import Iterator
from typing import Any

from llama_index.core.readers.base import BaseReader
from llama_index.core.schema import Document

from pagemill.loaders import Loadable, load_chunks


class PagemillReader(BaseReader):
    """A document for each chunk of a file or a workspace. `settings` are `pagemill.read`'s."""

    def __init__(
        self, *, size: int | None = None, tokenizer: str | None = None, **settings: Any
    ) -> None:
        self._arguments = size, tokenizer, settings

    def lazy_load_data(
        self, file: Loadable, extra_info: dict[str, Any] | None = None, **_: Any
    ) -> Iterator[Document]:
        for passage in load_chunks(file, *self._arguments):
            metadata = (extra_info or {}) | passage.metadata
            # LlamaIndex would else embed the metadata with the text, which then no longer fits.
            yield Document(
                id_=passage.id,
                text=passage.text,
                metadata=metadata,
                excluded_embed_metadata_keys=list(metadata),
                excluded_llm_metadata_keys=["boxes", "start", "end"],
            )
