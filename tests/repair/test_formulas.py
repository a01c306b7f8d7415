"""A model's LaTeX is held against the formulas that the page's glyphs spell."""

import shutil

import pypdfium2 as pdfium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.quality.formulas import by_tex
from pagemill.document import Repair, parse_blocks
from pagemill.pdf.textlayer import TextLayer
from pagemill.verify.repair.mend import tally
from pagemill.verify.repair.notation import are_alike, outline
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY
from tests.repair.checking import PerfectOcr, mended

ROOT = r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}"
SUM = r"\sum_{k=1}^n k = \frac{n(n + 1)}{2}"
TIDE = r"h_i = a_i^2 + \beta"
RIGHT = "\n\n".join(
    [
        HARBOUR,
        rf"The height of the tide is \({TIDE}\) on most days, and \(n = 12\) in the spring.",
        rf"\[{ROOT}\]",
        ORCHARD,
        rf"\[{SUM}\]",
        RAILWAY,
    ]
)
UNSURE = rf"{HARBOUR} The tide is \(a + b) \cdot (c + d\) on most days."


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    folder = tmp_path_factory.mktemp("formulas")
    apart = r"\[e^{i\pi} + 1 = 0 \qquad a^2 + b^2 = c^2\]"
    body = "\\newpage\n".join([RIGHT, UNSURE, f"{HARBOUR}{apart}{ORCHARD}"])
    by_tex("pdflatex", r"\pagestyle{empty}", body, folder)
    return [PerfectOcr(TextLayer(page)) for page in pdfium.PdfDocument(folder / "page.pdf")]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("b^2 - 4ac", "b^2 + 4ac"),
        ("b^2 - 4ac", "b_2 - 4ac"),
        (r"\sqrt{b^2 - 4ac}", r"\sqrt{b^2} - 4ac"),
        ("{2a}", r"{2a}\right)"),
        ("_{k=1}^n", "_{k=0}^n"),
        (r"\beta", "B"),
        (rf"\({TIDE}\)", "h i = a 2 i + β"),
        (rf"\({TIDE}\)", "h<sub>i</sub> = a<sub>i</sub><sup>2</sup> + β"),
        (rf"\({TIDE}\) ", ""),
        (rf"\[{ROOT}\]", "x = (-b ± √(b² - 4ac)) / 2a"),
        (rf"\[{ROOT}\]", "\\[x = -b\\]\n\n\\[\\pm \\sqrt{b^2 - 4c}\\]"),
        (f"\\[{ROOT}\\]\n\n", ""),
        (f"\\[{SUM}\\]\n\n", ""),
        (r"\(n = 12\)", "n = 17"),
    ],
)
def test_a_wrong_or_omitted_formula_is_put_right(pages, right, wrong):
    reading = mended(RIGHT.replace(right, wrong), pages[0])
    assert (reading.text, reading.reason) == (RIGHT, "")
    assert [repair.kind for repair in reading.repairs] == ["formula"]


def test_the_repair_is_recorded_and_counted_and_without_repair_is_a_doubt_with_a_box(pages):
    answer = RIGHT.replace("a_i^2", "a_i^3")
    wrong = rf"\({TIDE}\)".replace("^2", "^3")
    assert mended(answer, pages[0]).repairs == [Repair(wrong, rf"\({TIDE}\)", "formula")]
    counted = tally(parse_blocks(answer), pages[0])
    assert (counted.formulas, counted.wrong_formulas, counted.wrong_numbers) == (4, 1, 0)
    [doubt] = mended(answer, pages[0], repair=False).doubts
    assert (doubt.kind, doubt.block, doubt.seen) == ("formula", 1, rf"\({TIDE}\)")
    assert doubt.box.width < 0.2


RESPELLINGS = [
    (r"\frac", r"\dfrac"),
    ("b^2", "b ^ { 2 }"),
    ("a_i^2", "a^2_{i}"),
    ("n(n + 1)", r"n\left(n+1\right)"),
    (r"\sum_", r"\displaystyle\sum\limits_"),
    (r"\beta", "β"),
    ("x = ", r"\mathrm{x}\;=\,"),
    (r"\(n = 12\)", "n = 12"),
    (r"\(n = 12\)", r"\(n\) = 12"),
    (r"{2a}\]", r"{2a} \tag{1}.\]"),
    (rf"\[{SUM}\]", rf"\begin{{align}}{SUM.replace('k =', 'k &=')}\end{{align}}"),
    (rf"\[{SUM}\]", rf"\({SUM}\)"),
    (r"h_i", r"\unheardof{h}_i"),
    (r"days, and", "days, **and**"),
]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(chosen=st.lists(st.sampled_from(RESPELLINGS), max_size=5, unique=True))
def test_a_right_formula_is_never_changed_however_it_is_spelled(pages, chosen):
    answer = RIGHT
    for respelling in chosen:
        answer = answer.replace(*respelling)
    reading = mended(answer, pages[0])
    assert (reading.repairs, reading.reason) == ([], "")


def test_where_the_parser_is_unsure_a_difference_is_a_doubt_and_agreement_is_none(pages):
    answer = UNSURE.replace("c + d", "c - d")
    reading = mended(answer, pages[1])
    assert (reading.text, [doubt.kind for doubt in reading.doubts]) == (answer, ["formula"])
    assert mended(UNSURE, pages[1]).doubts == []


def test_formulas_that_the_parser_joins_may_be_apart_in_the_answer(pages):
    answer = "\n\n".join([r"\[e^{i\pi} + 1 = 0\]", HARBOUR, r"\[a^2 + b^2 = c^2\]", ORCHARD])
    reading = mended(answer, pages[2])
    assert (reading.text, reading.reason) == (answer, "")


def test_an_invented_formula_is_a_doubt(pages):
    reading = mended(f"{RIGHT}\n\n\\[E = mc^2 + pq\\]", pages[0])
    assert [(doubt.kind, doubt.block) for doubt in reading.doubts] == [("addition", 6)]


@pytest.mark.parametrize(
    ("a", "b", "alike"),
    [
        (r"f'(x) \le \bar{x}", r"f^{\prime}(x) \leqslant \overline x", True),
        (r"\binom{n}{k}", r"\begin{pmatrix} n \\ k \end{pmatrix}", True),
        (r"a \ldots \|z\|", r"a \cdots ||z||", True),
        (r"x^{ab}", r"x^a b", False),
        (r"\frac{a}{b} + c", r"\frac{a}{b + c}", False),
        (r"\hat{x}", r"\tilde{x}", False),
        (r"X", r"x", False),
        (r"\begin{pmatrix} 1 & 2 \end{pmatrix}", r"(12)", False),
    ],
)
def test_outlines_tell_looks_from_spelling(a, b, alike):
    assert are_alike(outline(a), outline(b)) == alike
