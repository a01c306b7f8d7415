import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engines.vlm.crosscheck import discrepancy, witness
from tests.cpu.drawing import HARBOUR, ORCHARD, RAILWAY, Page

RIGHT = f"{HARBOUR}\n\n{ORCHARD}"


def page():
    return Page().paragraph(72, 140, HARBOUR).paragraph(72, 200, ORCHARD)


@pytest.fixture(scope="module")
def attested():
    return json.loads(json.dumps(witness(page().layer())))


@pytest.mark.parametrize(
    "answer",
    [
        RIGHT,
        f"{ORCHARD}\n\n{HARBOUR}",
        RIGHT.replace("harbour", "**harbor**").replace("two", "2").upper(),
        f"{RIGHT}\n\n![{RAILWAY}](page_1_2_3_4.png)",
        RIGHT
        + r" \[ "
        + r"\text{depth}_{\mathrm{low\ water}} = \frac{\alpha}{\beta} + " * 9
        + r"\]",
        f"<table><tr><td>{HARBOUR}</td><td>{ORCHARD}</td></tr></table>",
    ],
)
def test_right_answers_raise_no_alarm(attested, answer):
    assert discrepancy(attested, answer) == ""


def test_an_omitted_paragraph_is_quoted(attested):
    assert 'omits text that the page has: "An orchard needs' in discrepancy(attested, HARBOUR)


def test_an_invented_paragraph_is_quoted(attested):
    reason = discrepancy(attested, f"{HARBOUR}\n\n{RAILWAY}\n\n{ORCHARD}")
    assert 'text that the page lacks: "When the railway' in reason


def test_a_long_footer_and_hidden_text_may_be_dropped():
    layer = page().paragraph(72, 740, RAILWAY, size=7).paragraph(72, 400, RAILWAY, mode=3).layer()
    assert discrepancy(witness(layer), RIGHT) == ""


def test_a_large_image_may_hold_text_that_the_layer_lacks():
    layer = page().picture(0, 300, 612, 400).layer()
    assert discrepancy(witness(layer), f"{RIGHT}\n\n{RAILWAY}") == ""


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(), max_size=5))
def test_any_text_agrees_with_itself(lines):
    lines = [" ".join(line.replace("<", "").replace("&", "").split()) for line in lines]
    attested = "\n".join(["0", *(f"+{line}" for line in lines)])
    assert discrepancy(attested, "\n".join(lines)) == ""
