import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.engines.vlm.answers import is_junk
from pagemill.engines.vlm.loops import is_looping
from tests.support.corpus import page_text


@settings(derandomize=True, max_examples=150, deadline=None)
@given(unit=st.text("ab \n<|", min_size=1, max_size=120), cut=st.integers(0, 119))
def test_any_endless_unit_is_found_wherever_the_stream_stands(unit, cut):
    assert is_looping(page_text(1, 1) + unit * max(152, 3000 // len(unit)) + unit[:cut])


@pytest.mark.parametrize(
    "text",
    [
        "<table>" + "<tr><td>0</td><td>0</td><td>0</td><td>n/a</td><td>none</td></tr>\n" * 60,
        "| none | 0.00 | 0.00 | 0.00 | 0.00 | 0.00 | 0.00 | 0.00 |\n" * 120,
        "".join(f"Chapter {n} {'. ' * 90}{n * 7}\n" for n in range(50)) + "Index " + ". " * 90,
        "All work and no play makes for a very dull afternoon.\n" * 60,
        "\n".join(page_text(1, page) for page in range(20)),
    ],
    ids=["table", "form", "contents", "lines", "prose"],
)
def test_pages_that_really_repeat_are_no_loop_at_any_point(text):
    assert not any(is_looping(text[:end]) for end in range(2000, len(text), 37))


def test_junk_is_one_sign_over_and_over():
    assert all(map(is_junk, ["!!!!", "! " * 500, "\ufffd" * 9]))
    assert not any(map(is_junk, ["", "* * * *", "----", "1111", "Stop!!!!"]))
