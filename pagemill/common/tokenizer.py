"""The length of a text, as an embedding model counts it."""

import os
from collections.abc import Callable
from functools import lru_cache

from pagemill.errors import UsageError

CHARACTERS = "characters"  # in place of a tokenizer's name


@lru_cache(maxsize=4)
def length_in(tokenizer: str | None) -> Callable[[str], int]:
    """It is a Hub id, a folder or a tokenizer.json. The tokens that a model adds count too."""
    if tokenizer in (None, CHARACTERS):
        return len
    assert tokenizer
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from tokenizers import Tokenizer

    path = os.path.expanduser(tokenizer)
    path = os.path.join(path, "tokenizer.json") if os.path.isdir(path) else path
    try:
        loaded = (
            Tokenizer.from_file(path)
            if os.path.exists(path)
            else Tokenizer.from_pretrained(tokenizer)
        )
        loaded.truncation = loaded.padding = None
        encode = loaded.compile().encode
    except Exception as error:  # the Hub's client raises many kinds
        raise UsageError(
            f"The tokenizer {tokenizer} cannot be loaded ({type(error).__name__}). Give the Hub id "
            "of a model that has a tokenizer.json, or that file's path."
        ) from None
    return lambda text: len(encode(text.encode(errors="replace").decode()))
