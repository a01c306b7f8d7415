"""Counts the random formulas that come back the same from the PDFs of real producers.

    python -m benchmarks.quality.formulas [--seed 1] [--count 200] [--show] [PRODUCER ...]

Half of the formulas stand in a sentence, and half are displayed. A producer whose program or fonts
are not installed is left out.
"""

import argparse
import html
import os
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium

from benchmarks.quality.formula_sources import Inventor, Source, structure
from pagemill.document import Reading
from pagemill.document.inline import parse_inline, without_formulas
from pagemill.document.mathml import to_mathml
from pagemill.pdf.textlayer import TextLayer
from tests.support.layers import read_text

KATEX = Path("/usr/share/javascript/katex")
BEFORE = "The harbour master wrote down the tide for every hour, and found that"
AFTER = "holds on most days of the year, though never during the spring floods."


class Case(NamedTuple):
    source: Source
    is_displayed: bool


class Result(NamedTuple):
    wrong: list[tuple[str, bool]]  # each formula that was missed, and whether its page is in doubt
    strays: list[str]  # words that are neither in a formula nor in the sentences
    readings: list[Reading]
    seconds: float


def invent(seed: int, count: int, producer: str) -> list[Case]:
    """LibreOffice's formulas lose their bold on the way to the PDF."""
    inventor = Inventor(seed, with_bold=producer != "libreoffice")
    return [Case(inventor.formula(is_displayed=at % 2 > 0), at % 2 > 0) for at in range(count)]


def _run(folder: Path, *command: str) -> None:
    subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, check=False)


def _in_tex(program: str, preamble: str, cases: Sequence[Case], folder: Path) -> None:
    formulas = (("\\[%s\\]" if x.is_displayed else "$%s$") % x.source.latex for x in cases)
    by_tex(program, preamble, "".join(f"{BEFORE} {x} {AFTER}\n\n" for x in formulas), folder)


def by_tex(program: str, preamble: str, body: str, folder: Path) -> None:
    (folder / "page.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}{preamble}"
        f"\\begin{{document}}\n{body}\\end{{document}}\n"
    )
    _run(folder, program, "-halt-on-error", "page.tex")


def by_chromium(
    head: str, typeset: Callable[[Case], str], cases: Sequence[Case], folder: Path
) -> None:
    style = "<style>p { break-inside: avoid }</style>"
    body = "".join(f"<p>{BEFORE} {typeset(case)} {AFTER}</p>" for case in cases)
    (folder / "page.html").write_text(f"<!doctype html><meta charset=utf-8>{style}{head}{body}")
    flags = "--headless --disable-background-networking --no-pdf-header-footer"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    own = f"--user-data-dir={folder / 'profile'}", "--print-to-pdf=page.pdf"
    _run(folder, "chromium", *flags.split(), *own, "page.html")


def as_mathml(case: Case) -> str:
    return to_mathml(case.source.latex, is_displayed=case.is_displayed) or ""


def as_katex(case: Case) -> str:
    options = f"{{displayMode: {str(case.is_displayed).lower()}, output: 'html'}}"
    latex = f"String.raw`{case.source.latex} `"
    return f"<script>document.write(katex.renderToString({latex}, {options}))</script>"


def by_libreoffice(cases: Sequence[Case], folder: Path) -> None:
    def paragraphs(case: Case) -> str:
        formula = (
            '<draw:frame draw:style-name="F" text:anchor-type="as-char"><draw:object>'
            '<math xmlns="http://www.w3.org/1998/Math/MathML"><semantics><mi>x</mi>'
            f'<annotation encoding="StarMath 5.0">{html.escape(case.source.starmath)}</annotation>'
            "</semantics></math></draw:object></draw:frame>"
        )
        if case.is_displayed:
            formula = f'</text:p><text:p text:style-name="C">{formula}</text:p><text:p>'
        return f"<text:p>{BEFORE} {formula} {AFTER}</text:p>"

    spaces = {x: x for x in ("office", "text", "style")} | {"draw": "drawing"}
    spaces |= {"fo": "xsl-fo-compatible"}
    declared = (
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{y}:1.0"' for x, y in spaces.items()
    )
    (folder / "page.fodt").write_text(
        f'<?xml version="1.0"?><office:document {" ".join(declared)} office:version="1.3" '
        'office:mimetype="application/vnd.oasis.opendocument.text"><office:automatic-styles>'
        '<style:style style:name="C" style:family="paragraph">'
        '<style:paragraph-properties fo:text-align="center"/></style:style>'
        '<style:style style:name="F" style:family="graphic"><style:graphic-properties '
        'fo:margin-left="0cm" fo:margin-right="0cm" style:vertical-pos="from-top"/></style:style>'
        "</office:automatic-styles><office:body><office:text>"
        f"{''.join(map(paragraphs, cases))}</office:text></office:body></office:document>"
    )
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    # Only on its way in from Word's format does a formula get its own size and baseline.
    for source, form in (("page.fodt", "docx"), ("page.docx", "pdf")):
        _run(folder, "soffice", profile, "--headless", "--convert-to", form, source)


def _packages(*names: str) -> str:
    return "".join(rf"\usepackage{{{name}}}" for name in names)


def _unicode(text: str, math: str) -> str:
    return rf"\usepackage{{unicode-math}}\setmainfont{{{text}}}\setmathfont{{{math}}}"


def _math_font(family: str) -> str:
    return f'<style>math {{ font-family: "{family}" }}</style>'


_KATEX = f'<link rel=stylesheet href="{KATEX}/katex.css"><script src="{KATEX}/katex.js"></script>'
_UNMAPPED = r"\pdfgentounicode=0"  # as TeX wrote PDFs until 2021
# Each with the program that it needs.
PRODUCERS: dict[str, tuple[str, Callable[[Sequence[Case], Path], None]]] = {
    name: (program, partial(_in_tex, program, preamble))
    for name, program, preamble in (
        ("pdftex-cm", "pdflatex", _packages("amssymb")),
        ("pdftex-cm-unmapped", "pdflatex", _packages("amssymb") + _UNMAPPED),
        ("pdftex-lm", "pdflatex", _packages("amssymb", "lmodern")),
        ("pdftex-times", "pdflatex", _packages("amssymb", "mathptmx")),
        ("pdftex-palatino", "pdflatex", _packages("amssymb", "mathpazo")),
        ("pdftex-newtx", "pdflatex", _packages("newtxtext", "newtxmath")),
        ("pdftex-fourier", "pdflatex", _packages("fourier")),
        ("pdftex-stix", "pdflatex", _packages("stix2")),
        ("xetex-cm", "xelatex", _packages("amssymb")),
        ("xetex-lm", "xelatex", _packages("unicode-math")),
        ("xetex-termes", "xelatex", _unicode("TeX Gyre Termes", "TeX Gyre Termes Math")),
        ("luatex-lm", "lualatex", _packages("unicode-math")),
        ("luatex-pagella", "lualatex", _unicode("TeX Gyre Pagella", "TeX Gyre Pagella Math")),
    )
} | {
    "libreoffice": ("soffice", by_libreoffice),
    "mathml-lm": ("chromium", partial(by_chromium, _math_font("Latin Modern Math"), as_mathml)),
    "mathml-dejavu": (
        "chromium",
        partial(by_chromium, _math_font("DejaVu Math TeX Gyre"), as_mathml),
    ),
    "katex": ("chromium", partial(by_chromium, _KATEX, as_katex)),
}


def formulas_in(reading: Reading) -> list[str]:
    found = []
    # A page's first line may pass for a margin, until the other pages show that it is none.
    for block in [*reading.blocks, *(x.as_body for x in reading.margin_blocks if x.as_body)]:
        if block.kind == "formula":
            found.append(block.text[2:-2])
        else:
            found += [span.text for span in parse_inline(block.text) if "formula" in span.styles]
    return found


def _prose_of(reading: Reading) -> str:
    return " ".join(without_formulas(block.text) for block in reading.blocks)


def round_trip(producer: str, cases: Sequence[Case], folder: Path) -> Result | None:
    """None if the producer made no PDF."""
    program, produce = PRODUCERS[producer]
    if shutil.which(program):
        produce(cases, folder)
    if not (folder / "page.pdf").exists():
        return None
    start, pdf = time.process_time(), pdfium.PdfDocument((folder / "page.pdf").read_bytes())
    readings = [read_text(TextLayer(page), keep_margins=False) for page in pdf]
    seconds = time.process_time() - start
    found = Counter(structure(latex) for reading in readings for latex in formulas_in(reading))
    # Each case's sentence ends in one word, which tells where the case is.
    ends = [
        bool(reading.doubts) for reading in readings for _ in range(reading.text.count("floods."))
    ]
    wrong = []
    for at, case in enumerate(cases):
        found[wanted := structure(case.source.latex)] -= 1
        if found[wanted] < 0:
            wrong.append((case.source.latex, any(ends[at : at + 1])))
    words = (word for reading in readings for word in _prose_of(reading).split())
    strays = [word for word in words if word not in f"{BEFORE} {AFTER}".split()]
    return Result(wrong, strays, readings, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("producers", nargs="*", default=list(PRODUCERS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--show", action="store_true", help="list the formulas that were missed")
    arguments = parser.parse_args()
    for producer in arguments.producers:
        cases = invent(arguments.seed, arguments.count, producer)
        with tempfile.TemporaryDirectory() as folder:
            result = round_trip(producer, cases, Path(folder))
        if result is None:
            print(f"{producer}: not installed")
            continue
        silent = sum(not is_doubted for _, is_doubted in result.wrong)
        print(
            f"{producer}: {len(cases) - len(result.wrong)} of {len(cases)} right, {silent} wrong "
            f"on a page without a doubt, {len(result.strays)} stray words, "
            f"{result.seconds / len(result.readings):.2f} CPU s a page"
        )
        for latex, _ in result.wrong if arguments.show else ():
            print("   ", latex)


if __name__ == "__main__":
    main()
