"""Generates pages, and fits the table network to them: python -m training FOLDER"""

import argparse
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pagemill.layout.tables.network import WEIGHTS
from training.examples import Example, read_examples, typeset

_TYPESETTERS = ["tex", "html", "tex", "odf", "html"]  # in turn
_DOCUMENT_PAGES = 200
_SCANNED_PAGES, _UNSEEN_PAGES = 1, 3  # of each document
_SCAN_REPEATS = 4  # since OCR is slow, there are few


def examples_of(folder: Path, seed: int) -> list[Example]:
    """Those of one generated document. They are kept in the folder, for another run."""
    kept = folder / f"{seed}.pickle"
    if not kept.exists():
        typesetter = _TYPESETTERS[seed % len(_TYPESETTERS)]
        with TemporaryDirectory() as scratch:
            pdf = Path(scratch, f"{seed}.pdf")
            truths = typeset(typesetter, seed, _DOCUMENT_PAGES, pdf)
            made = list(read_examples(pdf, truths, typesetter, _SCANNED_PAGES))
        kept.write_bytes(pickle.dumps(made))
    return list(pickle.loads(kept.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the examples; empty it if they change")
    parser.add_argument("--documents", type=int, default=60, help=f"of {_DOCUMENT_PAGES} pages")
    parser.add_argument("--steps", type=int, default=18_000)
    parser.add_argument("--processes", type=int, help="that generate pages (default: one a core)")
    parser.add_argument("--weights", type=Path, default=WEIGHTS, help="the file to write")
    parser.add_argument("--go-on", action="store_true", help="start from the weights in that file")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(args.processes) as pool:
        documents = list(pool.map(partial(examples_of, args.folder), range(args.documents)))
    unseen = [example for own in documents for example in own[-_UNSEEN_PAGES:]]
    seen = [example for own in documents for example in own[:-_UNSEEN_PAGES]]
    scans = [example for example in seen if example.phrases.is_scan]
    print(f"{len(seen):,} pages, of which {len(scans):,} were read by OCR", flush=True)

    from training.fit import fit  # torch is needed for this alone

    fit(seen + scans * (_SCAN_REPEATS - 1), unseen, args.steps, args.weights, args.go_on)


if __name__ == "__main__":
    main()
