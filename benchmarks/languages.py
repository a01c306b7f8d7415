"""How well languages are told, and at what cost, on the translated messages of this system.

Their translators' locale is the label.
"""

import gettext
import random
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import print_table
from pagemill.document import Block, Document, Page, Reading
from pagemill.workspace.language import UNDETERMINED, languages_of, load_detector

_LEAST_MESSAGES, _PAGES_EACH = 60, 8


def messages(locale: Path) -> list[str]:
    """Sentences, without the lists of names and the lines that are mostly options or formats."""
    found: list[str] = []
    for path in sorted(locale.glob("LC_MESSAGES/*.mo")):
        if not path.name.startswith(("iso", "xkey")):
            with suppress(OSError, ValueError, LookupError), path.open("rb") as file:
                catalog = gettext.GNUTranslations(file)._catalog
                found += (text for key, text in catalog.items() if key and text != key)
    return [text for text in found if len(text) > 25 and "%" not in text and "--" not in text]


def measure(texts: list[tuple[str, list[str]]], size: int) -> dict[str, object]:
    chance, verdicts, seconds = random.Random(size), Counter[str](), 0.0
    for label, sentences in texts * _PAGES_EACH:
        reading = Reading(
            blocks=[Block("paragraph", " ".join(chance.sample(sentences, 60))[:size])]
        )
        document = Document("", [Page(number=1, recipe="", status="ok", reading=reading)])
        began = time.process_time()
        found = languages_of(document).document
        seconds += time.process_time() - began
        verdicts["Right" if found == label else "None" if found == UNDETERMINED else "Wrong"] += 1
    pages = verdicts.total()
    shares = {name: f"{verdicts[name] / pages:.1%}" for name in ("Right", "None", "Wrong")}
    return {"Characters": size, **shares, "CPU ms a page": f"{1000 * seconds / pages:.1f}"}


def main() -> None:
    import numpy  # noqa: F401 - a run loads it anyway

    began = time.process_time()
    known = set(load_detector().labels) - {"en"}  # whose catalogs only change the spelling
    print(f"Loading took {time.process_time() - began:.2f} CPU s.")
    texts = []
    for locale in sorted(Path("/usr/share/locale").iterdir()):
        label = locale.name.partition("_")[0].replace("nb", "no")
        if label in known and len(sentences := messages(locale)) >= _LEAST_MESSAGES:
            texts.append((label, sentences))
    print(f"{len(texts)} locales, in {len(dict(texts))} languages.")
    print_table([measure(texts, size) for size in (25, 200, 2500)])


if __name__ == "__main__":
    main()
