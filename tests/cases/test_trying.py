"""A few pages of a long file can be read first, and a later full run reuses them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill.config.loading import load_settings
from pagemill.config.selection import normalise, select
from pagemill.errors import UsageError
from tests.support.command import documents, pages, records
from tests.support.corpus import answer_text
from tests.support.runs import convert, markdown
from tests.support.simulator import Simulator


def text_of(*numbers):
    return "\n\n".join(answer_text(1, number) for number in numbers)


async def test_some_pages_and_then_the_rest(workspace, pdf):
    files = pdf(1, pages=6), pdf(2, pages=1)
    with Simulator(model="any-model") as server:
        flags = {"server": server.url, "prompt": "Read it."}
        summary = await convert(workspace, *files, pages="5,2-3,40", **flags)
        assert (summary.exit_code, summary.excerpts) == (0, 2)
        assert markdown(workspace) == {"1.md": text_of(2, 3, 5), "2.md": ""}
        assert list(pages(workspace).page) == [2, 3, 5]
        assert list(documents(workspace).reason) == [
            "only pages 2-3,5,40 were read (--pages)",
            "it has none of the pages 2-3,5,40 (--pages)",
        ]
        (record,) = records(workspace)
        assert [span[2] for span in record["attributes"]["pdf_page_numbers"]] == [2, 3, 5]
        assert record["metadata"]["pdf-total-pages"] == 6
        assert "Read it." in str(server.bodies[0]["messages"][0]["content"][0])

        assert (await convert(workspace, *files, **flags)).excerpts == 0
        await convert(workspace, *files, pages="1", **flags | {"prompt": "Another way."})
    assert markdown(workspace)["1.md"] == text_of(*range(1, 7)), "a whole document is not cut down"
    assert list(server.requests.values()) == [1] * 7


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("1-5,9", "1-5,9"), ("9, 1 – 5 ,4-6", "1-6,9"), ("7-", "7-"), (3, "3"), (range(1, 4), "1-3")],
)
def test_ranges_as_people_type_them(typed, meant):
    assert load_settings({"pages": typed}, None).pages == meant


@pytest.mark.parametrize("typed", ["", "0", "5-2", "one", "-3", "1-2-3", "1.5"])
def test_a_bad_range_is_wrong_usage(typed):
    with pytest.raises(UsageError, match=r"--pages: .* write 1-5,9"):
        load_settings({"pages": typed}, None)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 20), st.integers(0, 5)), min_size=1), st.integers(0, 25))
def test_a_selection_names_each_page_once_and_in_order(spans, count):
    text = ",".join(f"{first}-{first + more}" for first, more in spans)
    named = {n for first, more in spans for n in range(first, first + more + 1) if n <= count}
    assert select(normalise(text), count) == sorted(named)
