"""A second model, pages turned upright, a model that sees no image, and a task per document."""

import io
from unittest.mock import patch

import pypdfium2
import pytest
from PIL import Image, ImageDraw
from prefect.context import TaskRunContext

import pagemill
from pagemill.document import Page
from pagemill.engines.attempts import Attempts
from pagemill.engines.protocol import PageContext
from pagemill.engines.vlm.jobs import CheckAnswer
from pagemill.errors import PageProcessError, SetupError
from pagemill.orchestration.task_pace import TaskPace
from pagemill.settings import Settings
from pagemill.workspace import segments
from tests.support import simulator
from tests.support.command import documents, pages
from tests.support.corpus import answer_text, read_stamp
from tests.support.reading import rows
from tests.support.runs import convert, markdown
from tests.support.simulator import Reply, Simulator

STRONGER = "lightonai/LightOnOCR-2-1B"
FAILS = Reply(finish="length")
APOLOGY = (
    " It looks as if nothing came with your message, which happens when a file is too large or "
    "when the connection drops halfway. Please send the page again, as a PNG or a JPEG, and I "
    "will gladly turn it into Markdown, with its tables as HTML and its equations as LaTeX. If "
    "you prefer, you can also paste the text here, and I will tidy it up for you in the same way. "
    "Do tell me if there is anything else."
)


async def test_only_doubtful_pages_go_to_the_second_model_and_the_better_is_kept(
    workspace, pdf, server
):
    def cut(page, share):
        return answer_text(1, page)[: int(share * len(answer_text(1, page)))]

    first = {2: cut(2, 0.5), 3: FAILS, 4: cut(4, 0.7), 5: cut(5, 0.5), 6: FAILS}
    second = {4: cut(4, 0.4), 5: FAILS, 6: FAILS}
    server.script = lambda page, *_: page and first.get(page.page)
    with Simulator(model=STRONGER, script=lambda page, *_: page and second.get(page.page)) as other:
        flags = {"server": server.url, "second_server": other.url, "no_repair": True}
        summary = await convert(workspace, pdf(pages=6), max_page_retries=1, **flags)
    assert sorted(page for page in other.requests if page) == [(1, n) for n in range(2, 7)]
    table = pages(workspace)
    assert list(table.status) == ["ok", "ok", "ok", "suspect", "suspect", "fallback"]
    assert list(table.model == STRONGER) == [False, True, True, False, False, True]
    [folder] = workspace.glob("state/pages/*/*")
    kept = segments.decode((folder / "pages.seg").read_bytes(), Page)
    others = {p.number: [(o.model == STRONGER, o.text) for o in p.others] for p in kept if p.others}
    assert others == {2: [(False, first[2].strip())], 4: [(True, second[4].strip())]}
    assert 0 < summary.second_output_tokens < summary.output_tokens
    assert [line.partition(",")[0] for line in summary.describe_stages()] == [
        "First model: 6 pages",
        "Second model: 5 pages",
    ]


async def test_the_first_servers_key_never_goes_to_the_second(workspace, pdf, monkeypatch):
    with (
        Simulator(api_key="same", script=lambda page, *_: page and FAILS) as first,
        Simulator(api_key="same", model=STRONGER) as second,
    ):
        flags = {"server": first.url, "second_server": second.url, "max_page_retries": 1}
        with pytest.raises(SetupError, match="API key"):
            await convert(workspace, pdf(pages=1), api_key="same", **flags)
        monkeypatch.setenv("PAGEMILL_SECOND_API_KEY", "same")
        assert (await convert(workspace, api_key="same", **flags)).pages["ok"] == 1


def scanned(path):
    first, *others = (page.render(scale=1.5).to_pil() for page in pypdfium2.PdfDocument(path))
    first.save(scan := path.with_name(f"scan-{path.name}"), save_all=True, append_images=others)
    return scan


@pytest.mark.parametrize("form", [lambda path: path, scanned], ids=["layer", "scan"])
async def test_a_sideways_page_is_turned_for_a_model_that_cannot_ask(read, pdf, form, monkeypatch):
    def note_turn(image):
        turns.append(read_stamp(image).turn)
        return read_stamp(image)

    turns = []
    monkeypatch.setattr("tests.support.simulator.read_stamp", note_turn)
    with Simulator(model=STRONGER) as server:
        document = await read(form(pdf(pages=2, sideways=[2])), server=server.url)
    assert turns == [0, 0]
    assert rows(document)[["status", "rotation"]].values.tolist() == [["ok", 0], ["ok", 90]]


@pytest.mark.parametrize(
    ("form", "more"),
    [(lambda path: path, ""), (scanned, ""), (scanned, APOLOGY)],
    ids=["layer", "scan", "at-length"],
)
async def test_a_model_that_sees_no_image_stops_the_run(workspace, pdf, server, form, more):
    server.script = lambda *_: f"I cannot see any image.{more}"
    with pytest.raises(SetupError, match=r"test page.*I cannot see any image"):
        await convert(workspace, form(pdf(pages=8, sparse=form is scanned)), server=server.url)
    assert list(documents(workspace).status) == ["pending"]
    assert not list(workspace.glob("state/pages/*/*/*")), "no such answer may be kept"


async def test_a_task_per_document_keeps_the_limit_the_retries_and_the_checkpoints(
    workspace, pdf, pagemill_home
):
    def script(page, attempt, body):
        return FAILS if page == (1, 2) or (page, attempt) == ((1, 3), 1) else None

    with Simulator(slots=8, seconds=0.1, script=script) as server:
        flags = {"server": server.url, "task_per": "document", "max_page_retries": 3}
        flags |= {"gpu_tag": "per-document", "gpu_limit": 2}
        await convert(workspace, pdf(pages=8, name="whole.pdf"), max_pages=5, **flags)
        await convert(workspace, **flags)
    assert server.peak_in_flight <= 2
    assert [server.requests[1, page] for page in range(1, 9)] == [1, 3, 2, 1, 1, 1, 1, 1]
    assert list(pages(workspace).status) == ["ok", "fallback", *["ok"] * 6]
    assert answer_text(1, 8) in markdown(workspace)["whole.md"]
    named = {"task_runs": {"name": {"like_": "whole.pdf page"}}}
    assert pagemill_home.api("POST", "/task_runs/count", named) == 0


async def test_a_check_that_breaks_its_process_costs_no_answer(workspace, pdf, server, monkeypatch):
    async def run(page, job, **options):
        if isinstance(job, CheckAnswer):
            raise PageProcessError("it took too long")
        return await usual(page, job, **options)

    usual = PageContext.run
    monkeypatch.setattr(PageContext, "run", run)
    await convert(workspace, pdf(pages=1), server=server.url)
    assert (markdown(workspace), len(server.bodies)) == ({"1.md": answer_text(1, 1)}, 1)
    assert list(pages(workspace).reason) == ["the answer could not be checked: it took too long"]


def test_a_second_models_key_does_not_follow_a_retry_to_another_server():
    before = Settings(server="a:1", second_model="big", second_api_key_block="key")
    assert before.for_retry(Settings(server="b:1")).second_api_key_block is None


async def test_a_model_whose_prompt_is_missing_stops_the_run_and_is_not_made_generic(
    workspace, pdf
):
    with Simulator(model="rednote-hilab/dots.mocr") as server:
        with pytest.raises(SetupError, match="Give it with --prompt"):
            await convert(workspace, pdf(pages=1), server=server.url)
        assert not server.bodies


@pytest.mark.parametrize(("dpi", "side"), [(300, 400), (None, 1000)])
def test_a_profile_with_dpi_enlarges_no_image(tmp_path, dpi, side):
    image = Image.new("L", (300, 400), "white")
    ImageDraw.Draw(image).text((20, 20), "Harbour dues", font_size=30)
    image.save(tmp_path / "small.png")
    (tmp_path / "own.toml").write_text("longest_side = 1000\n" + f"dpi = {dpi}" * bool(dpi))
    sizes = []
    with Simulator(model="own", script=lambda *_: "Harbour dues") as server:
        usual = simulator.read_stamp
        with patch.object(simulator, "read_stamp", lambda png: sizes.append(png) or usual(png)):
            pagemill.read(tmp_path / "small.png", server=server.url, profile=tmp_path / "own.toml")
    assert max(Image.open(io.BytesIO(sizes[0])).size) == side


@pytest.mark.parametrize(("task_per", "keeps_them"), [("auto", False), ("page", True)])
async def test_a_run_that_its_tasks_hold_back_does_without_them(
    workspace, pdf, server, monkeypatch, task_per, keeps_them
):
    def page_ends(pace, _):
        pace.is_limiting = True

    async def make(attempts, real=Attempts.make):
        has_task.append(TaskRunContext.get().task.name == "infer_page")
        return await real(attempts)

    has_task = []
    monkeypatch.setattr(TaskPace, "page_ends", page_ends)
    monkeypatch.setattr(Attempts, "make", make)
    flags = {"server": server.url, "task_per": task_per, "max_concurrent_requests": 1}
    await convert(workspace, pdf(pages=24), **flags)
    assert list(pages(workspace).status) == ["ok"] * 24
    assert (has_task[0], has_task[-1]) == (True, keeps_them)


@pytest.mark.parametrize(
    ("rate", "load", "is_limiting"), [(30, 95, True), (30, 60, False), (5, 95, False)]
)
def test_tasks_are_blamed_only_at_a_high_rate_with_no_cpu_to_spare(
    rate, load, is_limiting, monkeypatch
):
    monkeypatch.setattr(TaskPace, "_load", lambda _: load)
    pace = TaskPace()
    for page in range(10 * rate):
        pace.page_ends(page / rate)
    assert pace.is_limiting == is_limiting
