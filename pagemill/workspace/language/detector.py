"""py3langid's model. Unpacking it takes about a second, so it is kept unpacked, and mapped."""

import os
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pagemill.common.home import home
from pagemill.errors import SetupError

_ARRAYS = ("weights", "priors", "languages", "moves", "rows", "outputs")
_LOADING = threading.Lock()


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
