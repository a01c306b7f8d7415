"""Counts the sentences in Indic, Thai and right-to-left scripts that survive real producers.

    python -m benchmarks.quality.scripts

The sentences are GTK's and GLib's translated messages, as Debian installs them. It needs the Noto
fonts and pdftotext, and uses those of Chromium, LibreOffice and pango-view that are on the PATH.
"""

import argparse
import gettext
import html
import random
import re
import shutil
import subprocess
import tempfile
import unicodedata
from pathlib import Path

import pypdfium2 as pdfium

from pagemill.document.inline import plain_text
from pagemill.pdf.textlayer import TextLayer
from tests.support.layers import read_text

FONTS = {
    "hi": "Noto Sans Devanagari",
    "mr": "Noto Serif Devanagari",
    "bn": "Noto Sans Bengali",
    "ta": "Noto Sans Tamil",
    "te": "Noto Sans Telugu",
    "kn": "Noto Sans Kannada",
    "ml": "Noto Sans Malayalam",
    "gu": "Noto Sans Gujarati",
    "pa": "Noto Sans Gurmukhi",
    "th": "Noto Sans Thai",
    "ar": "Noto Naskh Arabic",
    "fa": "Noto Sans Arabic",
    "he": "Noto Sans Hebrew",
}
_CONTROLS = re.compile("[\u200b\u200e\u200f\u202a-\u202e]")


def sentences(language: str, seed: int) -> list[str]:
    """Twenty that fit a line, and are mostly in the language's own script."""
    messages = {
        " ".join(message.split())
        for domain in ("gtk20-properties", "glib20", "gtk30")
        for message in gettext.translation(
            domain, "/usr/share/locale", [language]
        )._catalog.values()
        if 35 < len(message) < 75
        and not re.search("[%_<>&\n\\\\\u200e\u200f\u202a-\u202e]", message)
        if sum(char > "\u0590" for char in message) > 0.65 * len(message)
    }
    return random.Random(seed).sample(sorted(messages), 20)


def produce(producer: str, language: str, lines: list[str], folder: Path) -> Path:
    page, pdf, font = folder / "page.html", folder / "page.pdf", FONTS[language]
    way = "rtl" if language in ("ar", "fa", "he") else "ltr"
    body = "".join(f'<p dir="{way}"><font face="{font}">{html.escape(x)}</font></p>' for x in lines)
    body = f"<p>-</p>{body}"  # LibreOffice leaves out the first paragraph
    page.write_text(f'<html><head><meta charset="utf-8"></head><body>{body}</body></html>')
    arguments = {
        "chromium": ["--headless", "--no-sandbox", "--disable-background-networking",
                     "--no-pdf-header-footer", f"--print-to-pdf={pdf}", page],
        "soffice": ["--headless", "--convert-to", "pdf", "--outdir", folder, page],
        "pango-view": ["-q", f"--font={font} 11", "--margin=90", "-o", pdf,
                       "-t", "\n\n".join(lines)],
    }  # fmt: skip
    pdf.unlink(missing_ok=True)
    subprocess.run([producer, *arguments[producer]], capture_output=True, check=False)
    return pdf


def found(lines: list[str], text: str) -> int:
    def normal(text: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", _CONTROLS.sub("", text)).split())

    return sum(normal(line) in normal(text) for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=4)
    seed = parser.parse_args().seed
    for producer in filter(shutil.which, ("chromium", "soffice", "pango-view")):
        total = ours = theirs = 0
        for language in FONTS:
            lines = sentences(language, seed)
            with tempfile.TemporaryDirectory() as folder:
                pdf = produce(producer, language, lines, Path(folder))
                pages = pdfium.PdfDocument(pdf.read_bytes())
                readings = [read_text(TextLayer(page), keep_margins=True) for page in pages]
                ours += found(lines, " ".join(plain_text(reading.text) for reading in readings))
                theirs += found(lines, subprocess.check_output(["pdftotext", pdf, "-"], text=True))
            total += len(lines)
        print(f"{producer}: of {total} sentences, Pagemill has {ours} and pdftotext {theirs}")


if __name__ == "__main__":
    main()
