"""Runs in the peers' own environment: python peer.py PEER OUTPUT_FOLDER PDF..."""

import json
import os
import sys
import time
from pathlib import Path


def pymupdf4llm(pdf: Path) -> str:
    import pymupdf4llm

    return str(pymupdf4llm.to_markdown(str(pdf), header=False, footer=False, table_output="html"))


def liteparse(pdf: Path) -> str:
    from liteparse import LiteParse

    data = os.environ.get("TESSDATA_PREFIX")  # without it, OCR would download its data
    ocr = bool(data) and pdf.name.startswith("scan")
    parser = LiteParse(output_format="markdown", ocr_enabled=ocr, tessdata_path=data, quiet=True)
    return str(parser.parse(str(pdf)).text)


if __name__ == "__main__":
    convert = {"pymupdf4llm": pymupdf4llm, "liteparse": liteparse}[sys.argv[1]]
    for pdf in map(Path, sys.argv[3:]):
        start = time.process_time()
        result = {"text": convert(pdf), "seconds": time.process_time() - start}
        Path(sys.argv[2], f"{pdf.stem}.json").write_text(json.dumps(result))
