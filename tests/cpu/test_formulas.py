"""Formulas as LaTeX, from the PDFs of real producers."""

import io
import random
import shutil
from dataclasses import replace

import pikepdf
import pypdfium2 as pdfium
import pytest

import pagemill
from benchmarks.quality.formulas import KATEX, by_tex, invent, round_trip
from pagemill.document.geometry import Word
from pagemill.document.mathml import to_mathml
from pagemill.layout.analysis import with_formulas
from pagemill.layout.formulas import finder
from pagemill.layout.formulas.vocabulary import ACCENTS, COMMANDS, FUNCTIONS, WIDE_ACCENTS
from pagemill.layout.reading import to_reading
from pagemill.pdf.math_fonts import MathFont
from pagemill.pdf.sheet import Sheet
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.audit import glyph_shapes
from pagemill.verify.text_layer import distrust
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page, sheet_of
from tests.repair.checking import PerfectOcr, mended
from tests.support.layers import is_spared, read_text

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

# Each comes back letter for letter.
INLINE = [
    r"x",
    r"\Omega",
    r"\sqrt{9 + 16}",
    r"3\sqrt{2}",
    r"0.\overline{3}",
    r"f'(x) = \frac{1}{2}x^{-1/2}",
    r"a \neq b \mapsto \mathbb{R}^n",
    r"\{x \in \mathcal{A} \mid x \notin \mathfrak{g}\}",
    r"\hat{\theta}_{\mathrm{ML}} \leq \|\mathbf{w}\|_2",
    r"\operatorname{rank}(A) = n",
    r"T^a{}_b",
    r"1.5 \times 10^{-3}",
    r"x_1, \ldots, x_n",
    r"a \lll b \precsim c",
    r"\mathbf{\hat{r}} = \frac{x}{2}",
    r"\forall a > 0\ \exists b > 0",
    r"x, y, \ldots \quad u, v, \ldots",
    r"0.63\angle 60^{\circ}",
]
DISPLAYED = [
    r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}",
    r"\tag{2.1} \lim_{n\to\infty} \sum_{k=1}^n \binom{n}{k} = \int_0^1 \sqrt[3]{t}\,dt",
    r"|x| = \begin{cases} x & \text{if }x \geq 0 \\ -x & \text{otherwise} \end{cases}",
    r"A = \begin{bmatrix} 1 & 0 & a \\ 0 & 1 & b \\ c & d & 1 \\ 0 & 0 & 0 \end{bmatrix}",
    r"\begin{aligned} (a + b)^2 &= (a + b)(a + b) \\ &= a^2 + 2ab + b^2 \end{aligned}",
    r"y = \underbrace{a + \cdots + a}_n + \sum_{\substack{i<j \\ j\neq k}} c_{ij}",
    r"A \xrightarrow{f} B \Longrightarrow \widehat{xy} \overset{\mathrm{def}}{=} 0",
    r"\frac{df}{dt}\bigg|_0 = \frac{dg}{dt}\bigg|_1",
    r"z = \left(\frac{\frac{1}{a} + 1}{\frac{1}{b}}\right)^2",
    r"s = \left(\sum_{i=1}^n a_i\right) \left(\sum_{j=1}^m b_j\right)",
]
PROSE = (
    r"The \emph{in situ} survey\footnote{Of May.} cost \$5 or \$6, e.g., for 3~m$^2$ of H$_2$O at "
    r"5~$\mu$m, and was $2.5\times$ faster; write to $\langle$\emph{name}$\rangle$."
    r" Then type \texttt{\slshape limit = f(x, width)}."
)
TABLE = r"""\begin{tabular}{lrr}\hline
Rate & Error & Rank \\ \hline
$\alpha=1$ & $0.5 \pm 0.1$ & $-3.2$ \\
$\beta_2<1$ & $<0.001$ & $45\%$ \\
$\frac{1}{n}$ & $\times$ & $12$ \\ \hline
\end{tabular}"""
TICKS = [["Model", "Start", "Step 1", "Step 2"]]
TICKS += [[f"Port {row}", *("√" if row >= at else "no" for at in range(3))] for row in range(5)]
WRONG_MAP = b"begincmap 2 beginbfchar <32> <00C3> <6B> <2663> endbfchar endcmap"  # of ∈ and ‖
UNSURE = {
    r"$\text{loss factor }= \frac{a}{b}$": "it may begin in the text before it",
    r"$y = \text{ distance to the sea}$": "it may go on in the text after it",
    r"$D = aE \quad \text{(in vacuum)}$": "it may go on in the text after it",
    r"$s[n - 1]\!$ more": "its last word may be the sentence's",
    r"$a + b) \cdot (c + d$": "its brackets do not pair",
    r"$\begin{pmatrix} p \\[4pt] q \end{pmatrix}$": "its binomial may be a vector",
    r"$A \subseteq X$ and $C \subseteq Y$, or $x$ ($y = 1$), or $\geq n$, or $\binom{p}{q}$": "",
}
LONG = " + ".join(f"x_{number}" for number in range(1, 10))
PAGES = {
    "inline": "".join(f"The tide at the harbour is ${x}$ on most days.\n\n" for x in INLINE),
    "displayed": "".join(f"{HARBOUR} \\[{x}\\]" for x in DISPLAYED) + HARBOUR,
    "prose": f"{PROSE} Its share is $p$.",
    "edge": rf"\[x = y + 1\] {HARBOUR}",
    "answer": rf"{HARBOUR}\par {ORCHARD} Its share is $\frac{{p}}{{2}}$.\par {RAILWAY}",
    "table": f"{HARBOUR}\n\n\\begin{{center}}{TABLE}\\end{{center}}\n\n{HARBOUR}",
    "ticks": r"\begin{tabular}{lccc}\hline "
    + r" \\ ".join(map(" & ".join, TICKS)).replace("√", r"$\surd$")
    + r" \\ \hline\end{tabular}",
    "broken": f"The harbour master wrote down the tide, and its sum is ${LONG} = y$ in all.",
    "stray": rf"{HARBOUR} \[a = b \rule[.5ex]{{1.5em}}{{.4pt}} c + d\] {HARBOUR}",
    "unsure": "".join(f"The tide at the harbour is {x} on most days.\n\n" for x in UNSURE),
    "index": r"\noindent\textbf{K}\par\small"
    + r"\noindent\texttt{KSH\_ARRAYS}\leaders\hbox{$.\,$}\hfill 116\par" * 3,
    "prescript": r"The tide at the harbour is \ ${}_1F_1(a)$ on most days.",
    "tall": "Thus"
    + r"\[\left|\frac{\left|\tilde{D}u\right|}{\left\|\frac{a}{b}\right\|}\right|\]" * 6,
}


@pytest.fixture(scope="module")
def typeset(tmp_path_factory):
    """The PDF of PAGES, without Unicode maps, as TeX wrote them for decades."""
    folder = tmp_path_factory.mktemp("formulas")
    preamble = r"\usepackage{amssymb}\pdfgentounicode=0\pagestyle{empty}"
    preamble += r"\paperheight=40cm\pdfpageheight=40cm\textheight=32cm"
    by_tex("pdflatex", preamble, "\\newpage\n".join(PAGES.values()), folder)
    return (folder / "page.pdf").read_bytes()


@pytest.fixture
def layer(typeset):
    pdf = pdfium.PdfDocument(typeset)
    return lambda name: TextLayer(pdf[list(PAGES).index(name)])


def reading(layer):
    return read_text(layer, keep_margins=False)


@needs_tex
def test_leaders_in_a_mathematical_font_make_no_formula(layer):
    text = reading(layer("index")).text
    assert "ARRAYS" in text
    assert "\\(" not in text


@needs_tex
def test_a_root_sign_as_a_tick_stays_in_its_row(layer):
    [block] = reading(layer("ticks")).blocks
    assert [[cell.text for cell in row] for row in block.table.grid] == TICKS


@needs_tex
def test_formulas_in_a_sentence(layer):
    found = reading(layer("inline"))
    sentences = " ".join(block.text for block in found.blocks)
    assert sentences == " ".join(
        rf"The tide at the harbour is \({x}\) on most days." for x in INLINE
    )
    assert not found.doubts


@needs_tex
def test_displayed_formulas_are_blocks_with_boxes(layer):
    found = reading(layer("displayed"))
    formulas = [block for block in found.blocks if block.kind == "formula"]
    assert [block.text for block in formulas] == [rf"\[{x}\]" for x in DISPLAYED]
    assert [block.kind for block in found.blocks[::2]] == ["paragraph"] * (len(DISPLAYED) + 1)
    assert formulas[3].box.height > 2 * formulas[6].box.height
    assert not found.doubts


@needs_tex
def test_a_formula_at_the_head_of_a_page_is_no_margin(layer):
    found = reading(layer("edge"))
    assert (found.blocks[0].text, found.margins) == (r"\[x = y + 1\]", [])


@needs_tex
def test_italics_marks_prices_and_units_stay_text(layer):
    assert reading(layer("prose")).blocks[0].text == (
        "The *in situ* survey¹ cost $5 or $6, e.g., for 3 m² of H₂O at 5 μm, and was 2.5× faster; "
        r"write to ⟨*name*⟩. Then type *limit = f(x, width)*. Its share is \(p\)."
    ).replace("μ", "µ")


@needs_tex
def test_each_cell_has_its_own_formula_and_numbers_stay_plain(layer):
    words = with_formulas(sheet_of(layer("table"))).words
    assert [x.formula.latex for x in words if x.formula] == [
        r"\alpha = 1",
        r"\beta_2 < 1",
        r"\frac{1}{n}",
    ]
    text = reading(layer("table")).text
    assert all(x in text for x in (r"\(\beta_2 &lt; 1\)", ">0.5 ± 0.1<", ">−3.2<", ">45%<"))


@needs_tex
def test_a_formula_that_a_line_breaks_is_one(layer):
    parts = [word for word in with_formulas(sheet_of(layer("broken"))).words if word.formula]
    assert len(parts) == 2
    assert rf"its sum is \({LONG} = y\) in all." in reading(layer("broken")).text


@needs_tex
def test_a_bar_that_is_left_over_is_a_doubt_and_needs_a_model(layer):
    found = reading(layer("stray"))
    [doubt] = found.doubts
    assert (doubt.kind, found.blocks[doubt.block].kind) == ("formula", "formula")
    assert not is_spared(layer("stray"))
    assert is_spared(layer("displayed"))


@needs_tex
def test_a_formula_whose_ends_or_kind_are_unsure_is_a_doubt(layer):
    reasons = [doubt.reason.partition(": ")[2] for doubt in reading(layer("unsure")).doubts]
    assert reasons == [reason for reason in UNSURE.values() if reason]


@needs_tex
def test_a_script_after_a_wide_space_belongs_to_what_follows(layer):
    assert r"is \({}_1 F_1(a)\) on" in reading(layer("prescript")).text


@needs_tex
def test_texs_fonts_are_trusted_without_ocr(layer, monkeypatch):
    monkeypatch.setattr(glyph_shapes, "recognize", lambda line: pytest.fail("OCR was used"))
    for name in ("tall", "displayed", "inline"):
        assert (distrust(layer(name)), reading(layer(name)).reason) == ("", "")


@needs_tex
def test_a_wrong_map_of_texs_fonts_is_put_right_by_the_glyphs_codes(typeset, monkeypatch):
    monkeypatch.setattr(MathFont, "names", {})  # as when Ghostscript has rewritten the fonts
    with pikepdf.open(io.BytesIO(typeset)) as pdf:
        for font in pdf.pages[0].Resources.Font.values():
            if "CMSY10" in str(font.BaseFont):
                font.ToUnicode = pdf.make_stream(WRONG_MAP)
        pdf.save(file := io.BytesIO())
    found = reading(TextLayer(pdfium.PdfDocument(file.getvalue())[0]))
    assert all(rf"\({latex}\)" in found.text for latex in INLINE)


@needs_tex
def test_chunks_never_cut_a_formula(typeset):
    document = pagemill.read(io.BytesIO(typeset), pages="1", engine="cpu")
    chunks = list(document.chunks(size=50).text)
    assert all(any(rf"\({latex}\)" in chunk for chunk in chunks) for latex in INLINE)


@needs_tex
def test_a_right_answer_stays_and_an_omitted_paragraph_returns_with_its_latex(layer):
    blocks = [block.text for block in reading(layer("inline")).blocks]
    right = mended("\n\n".join(blocks), PerfectOcr(layer("inline")))
    assert (right.repairs, right.doubts) == ([], [])
    short = mended(f"{HARBOUR}\n\n{RAILWAY}", PerfectOcr(layer("answer")))
    assert short.blocks[1].text == rf"{ORCHARD} Its share is \(\frac{{p}}{{2}}\)."


@needs_tex
@pytest.mark.parametrize("seed", range(8))
def test_no_glyph_is_lost_or_used_twice_however_they_are_jumbled(layer, seed):
    chance, sheet = random.Random(seed), sheet_of(layer("displayed"))

    def moved(symbol):
        across, down = (chance.gauss(0, seed) for _ in range(2))
        ink = {"x0": symbol.x0 + across, "x1": symbol.x1 + across}
        ink |= {"y0": symbol.y0 + down, "y1": symbol.y1 + down}
        return replace(symbol, **ink, base=symbol.base + down)

    symbols = [moved(x) if chance.random() < 0.1 else x for x in sheet.symbols]
    after = with_formulas(replace(sheet, symbols=symbols))
    for digit in "0123456789":
        drawn = sum(symbol.text == digit for symbol in symbols)
        texts = (word.formula.latex if word.formula else word.text for word in after.words)
        assert sum(text.count(digit) for text in texts) == drawn
    assert all(
        x.formula.doubt or to_mathml(x.formula.latex, is_displayed=True)
        for x in after.words
        if x.formula
    )


@pytest.mark.parametrize(
    ("producer", "least"), [("pdftex-cm", 39), ("mathml-dejavu", 38), ("katex", 38)]
)
def test_random_formulas_come_back(producer, least, tmp_path):
    is_installed = producer != "katex" or KATEX.exists()
    result = round_trip(producer, invent(7, 40, producer), tmp_path) if is_installed else None
    if result is None:
        pytest.skip(f"{producer} is not installed")
    assert 40 - len(result.wrong) >= least, result.wrong
    assert len(result.strays) <= len(result.wrong)


def test_the_viewer_can_typeset_every_command():
    samples = [f"a {command} b" for command in COMMANDS.values()]
    samples += [f"{command}{{x}}" for command in (ACCENTS | WIDE_ACCENTS).values()]
    samples += [f"\\{name} x" for name in FUNCTIONS]
    assert [x for x in samples if not to_mathml(x, is_displayed=False)] == []


def test_an_equation_editor_draws_its_formula_font_by_font():
    page = Page().paragraph(72, 140, HARBOUR).text(260, 300, "=", "Symbol")
    page.text(281, 293, "+", "Symbol").text(288, 293, "1").text(276, 308, "2")
    for x, y, letter in ((281, 308, "b"), (274, 293, "a"), (251, 300, "y")):
        page.text(x, y, letter, "Times-Italic")
    assert page.rule(273, 297.3, 294, 297.3).blocks()[-1] == r"\[y = \frac{a + 1}{2b}\]"


def test_an_underlined_heading_does_not_have_its_page_parsed(monkeypatch):
    page = Page().text(300, 60, "PART I").rule(300, 62, 334, 62).text(303, 72, "Item 1")
    parsed = []
    monkeypatch.setattr(finder, "has_signs", lambda symbols: parsed.append(symbols))
    monkeypatch.setattr(finder, "assemble", lambda *_: pytest.fail("the page was parsed"))
    assert "PART I" in " ".join(page.paragraph(72, 140, HARBOUR).blocks())
    assert parsed


def scan_of(*lines):
    words = []
    for row, line in enumerate(lines):
        x = 72
        for text in line.split():
            words.append(
                Word.on_baseline(text, x, x + 5 * len(text), 300 + 30 * row, 10, len(words))
            )
            x += 5 * len(text) + 3
    return to_reading(Sheet(612, 792, words, scanned=True), "ocr", keep_margins=False)


def test_a_formula_on_a_scan_is_flagged_and_its_letters_are_kept():
    found = scan_of("The roots of the equation are given by", "x = -b + b2 - 4ac", "As before.")
    assert ("formula", r"\[\text{x = -b + b2 - 4ac}\]") in [(x.kind, x.text) for x in found.blocks]
    assert [doubt.kind for doubt in found.doubts] == ["formula"]


def test_a_count_a_price_and_an_address_on_a_scan_are_no_formulas():
    found = scan_of("We asked them all (n = 12, p = 0.05).", "Total = 15.00", "At a.org/?q=b now.")
    assert not found.doubts
