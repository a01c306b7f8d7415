"""The language of a document and of each of its pages, whatever engine read them."""

import os
import re
import tempfile
import threading
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pagemill.common.home import home
from pagemill.document import Document, Page
from pagemill.errors import SetupError

UNDETERMINED = "und"  # ISO 639's code for it

_SAMPLE_PIECES, _PIECE_BYTES = 3, 200  # more costs time, and changes hardly any verdict
_LEAST_BYTES = 20  # of words in UTF-8, which suits alphabets and ideographs alike
_AMPLE_BYTES = 300
_SURE = 0.6
_RELATIVES, _SURE_OF_FAMILY = 3, 0.9  # Bosnian, Croatian and Serbian share their chances
_CERTAIN, _RULED_OUT = 0.95, 0.001
_NO_LANGUAGE = "zxx"
_NO_PROSE = ("formula", "code")
_NO_WORDS = re.compile(r"<[^<>]*>|https?://\S+|\\[a-zA-Z]+|[\d|*_#$%=+/\\^{}\[\]()]+|\.{2,}")
_CODE = re.compile(r"([a-z]{2,3})(?:[-_]\w+)*")
_ARRAYS = ("weights", "priors", "languages", "moves", "rows", "outputs")
_LOADING = threading.Lock()


class Languages(NamedTuple):
    document: str
    pages: list[str]


class _Guess(NamedTuple):
    language: str = UNDETERMINED
    is_sure: bool = False


def languages_of(document: Document) -> Languages:
    """A document's language is that of most of its text.

    A page that is too short to tell by itself has the document's, if that is also the best guess.
    """
    texts = list(map(_prose, document.pages))
    samples = list(map(_sample, texts))
    reports = [page.reading.language for page in document.pages]
    guesses = list(map(_guess, samples, reports))
    amounts, unsure = Counter[str](), []
    for text, sample, guess in zip(texts, samples, guesses, strict=True):
        if guess.is_sure:
            amounts[guess.language] += len(text)
        elif sample:
            unsure.append(sample)
    # Slides may say little on each page, and enough in all.
    if len(unsure) > 1 and (pooled := _guess(_sample(" ".join(unsure)), None)).is_sure:
        amounts[pooled.language] += sum(map(len, unsure))
    main = amounts.most_common(1)[0][0] if amounts else UNDETERMINED
    pages = [g.language if g.is_sure or g.language == main else UNDETERMINED for g in guesses]
    return Languages(main, pages)


def _guess(sample: str, report: str | None) -> _Guess:
    """A model has seen the page, so its report stands unless ample text rules that language out."""
    code = _CODE.fullmatch((report or "").lower())
    reported = code[1] if code and code[1] not in (UNDETERMINED, _NO_LANGUAGE) else ""
    size = len(sample.encode())
    if size < (_AMPLE_BYTES if reported else _LEAST_BYTES):
        return _Guess(reported, is_sure=True) if reported else _Guess()
    ranking = load_detector().rank(sample)
    best, chance = ranking[0]
    if reported:
        # The detector cannot speak against a language that it does not know.
        ruled_out = dict(ranking).get(reported, 1) < _RULED_OUT
        overruled = ruled_out and chance > _CERTAIN and best != _NO_LANGUAGE
        return _Guess(best if overruled else reported, is_sure=True)
    if best == _NO_LANGUAGE:
        return _Guess()
    family = sum(each for _, each in ranking[:_RELATIVES])
    return _Guess(best, chance > _SURE or (size >= _AMPLE_BYTES and family > _SURE_OF_FAMILY))


def _prose(page: Page) -> str:
    return " ".join(block.text for block in page.reading.blocks if block.kind not in _NO_PROSE)


def _sample(text: str) -> str:
    """Words from all over the text, without its markup and its numbers."""
    words = " ".join(_NO_WORDS.sub(" ", text).split()).encode(errors="ignore")
    if len(words) > _SAMPLE_PIECES * _PIECE_BYTES:
        step = len(words) // _SAMPLE_PIECES
        starts = ((step - _PIECE_BYTES) // 2 + n * step for n in range(_SAMPLE_PIECES))
        words = b" ".join(words[start : start + _PIECE_BYTES] for start in starts)
    return words.decode(errors="ignore")


def load_detector() -> Any:
    """Thread-safe, and quick after the first call."""
    with _LOADING:
        return _detector()


def preload_detector() -> None:
    """In the background. A failure comes again, to whoever needs the detector first."""

    def load() -> None:
        with suppress(SetupError):
            load_detector()

    threading.Thread(target=load).start()


@cache
def _detector() -> Any:
    from py3langid.langid import LanguageIdentifier

    weights, priors, languages, *tables = _model()
    moves, rows, outputs = (table.data for table in tables)  # views index faster than arrays
    return LanguageIdentifier(
        weights, priors, languages.tolist(), moves, outputs, norm_probs=True, tk_row=rows
    )


def _model() -> list[Any]:
    """Unpacking py3langid's model takes about a second, so it is kept unpacked, and mapped."""
    import numpy as np
    from py3langid import __version__, langid, modelio

    def paths() -> list[Path]:
        return [home("models", f"py3langid-{__version__}") / f"{name}.npy" for name in _ARRAYS]

    with suppress(OSError, ValueError, EOFError):
        return [np.asarray(np.load(path, mmap_mode="r")) for path in paths()]
    try:
        arrays = list(map(np.asarray, modelio.load_model(langid.MODEL_DIR / langid.MODEL_FILE)))
    except OSError as error:
        raise SetupError(
            f"Cannot unpack the language model in the temporary folder: {error.strerror or error}. "
            "Make room for 70 MB there, or set TMPDIR, then run the same command again."
        ) from error
    with suppress(OSError):  # without room for a copy, each run unpacks it
        for path, array in zip(paths(), arrays, strict=True):
            _save(path, array)
    return arrays


def _save(path: Path, array: Any) -> None:
    """Whole or not at all, as another run may be reading it."""
    import numpy as np

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        with open(staged := Path(folder, path.name), "wb") as file:
            np.save(file, array)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
