"""`retry --outdated` takes a model's kept answers through today's checks, with no request."""

import json

import pytest
from msgspec.structs import replace

from pagemill import open_workspace
from pagemill.config.recipe import REPAIR_VERSION
from pagemill.engines.vlm.answers import read_answer
from pagemill.engines.vlm.jobs import MendAgain
from pagemill.engines.vlm.profiles import find_profile
from pagemill.errors import PageError
from tests.cpu import jobs
from tests.support.answers import in_format
from tests.support.corpus import answer_text, write_pdf
from tests.support.runs import convert, markdown, retry
from tests.support.simulator import MODEL, Simulator

RIGHT = answer_text(1, 1)
SHORT = RIGHT.rpartition("\n\n")[0]


async def test_an_older_repair_is_redone_without_the_server(workspace, pdf, monkeypatch):
    def short(page, *_):
        return answer_text(*page).rpartition("\n\n")[0]

    with Simulator(script=short) as server, monkeypatch.context() as older:
        older.setattr("pagemill.engines.reader.REPAIR_VERSION", REPAIR_VERSION - 1)
        path = pdf(pages=2, sideways=[2])
        before = await convert(workspace, path, server=server.url, no_repair=True)
        await convert(workspace, server=server.url)  # so that a retry has the default settings
    assert (before.pages["suspect"], before.outdated_documents) == (2, 1)
    after = await retry(workspace, outdated=True)
    assert markdown(workspace)["1.md"] == f"{answer_text(1, 1)}\n\n{answer_text(1, 2)}"
    assert (after.pages["ok"], after.outdated_documents) == (2, 0)
    assert after.output_tokens == before.output_tokens
    table = open_workspace(workspace).pages()
    assert table[["rotation", "repairs", "model"]].values.tolist() == [
        [0, 1, MODEL],
        [90, 1, MODEL],
    ]


def regions(text):
    items = [{"bbox": [1, 1, 9, 9], "category": "Text", "text": x} for x in text.split("\n\n")]
    return json.dumps(items)


def mended_again(tmp_path, reading):
    return jobs.run(write_pdf(tmp_path / "1.pdf", 1, 1), MendAgain(reading, repair=True))


@pytest.mark.parametrize("format_is_noted", [True, False])
@pytest.mark.parametrize("model", [MODEL, "granite-docling", "dots.mocr", "other"])
def test_a_raw_answer_is_parsed_in_its_own_format(tmp_path, model, format_is_noted):
    answer = regions(SHORT) if "dots" in model else in_format(model, SHORT)
    old = read_answer(answer, find_profile(model), (1000, 1288))
    new = mended_again(tmp_path, old if format_is_noted else replace(old, answer_format=None))
    assert (new.text, new.doubts, new.raw_answer) == (RIGHT, [], answer)
    assert mended_again(tmp_path, new) == new


def test_an_answer_that_was_not_kept_is_the_pages_text(tmp_path):
    old = replace(read_answer(SHORT, find_profile("other")), raw_answer="", answer_format=None)
    new = mended_again(tmp_path, old)
    assert (new.text, new.raw_answer, len(new.repairs)) == (RIGHT, SHORT, 1)


def test_an_answer_that_is_not_the_pages_is_kept_and_flagged(tmp_path):
    other = " ".join(f"Ministers postponed vote {number} yesterday." for number in range(40))
    with pytest.raises(PageError):
        jobs.by_model(write_pdf(tmp_path / "1.pdf", 1, 1), other)
    new = mended_again(tmp_path, read_answer(other, find_profile("other")))
    assert (new.text, [doubt.kind for doubt in new.doubts]) == (other, ["answer"])
