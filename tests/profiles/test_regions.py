"""Models that answer with labelled regions: LightOnOCR-3, and those that give JSON."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pagemill.engines.choice import choose_recipe
from pagemill.engines.vlm.profiles import find_profile
from pagemill.engines.vlm.profiles.profile import read_prompt
from pagemill.errors import PageError, SetupError
from pagemill.settings import Settings

TABLE = "<table><tr><td>7</td></tr></table>"


@pytest.mark.parametrize(
    ("model", "profile"),
    [
        ("lightonai/LightOnOCR-3-0.8B", "lightonocr-3"),
        ("lightonai/LightOnOCR-2-1B", "lightonocr-2"),
        ("infly/Infinity-Parser2-Flash", "infinity-parser2"),
        ("ATH-MaaS/OvisOCR3", "ovisocr3"),
        ("rednote-hilab/dots.mocr", "dots-mocr"),
    ],
)
def test_a_models_name_selects_its_profile(model, profile):
    assert find_profile(model).name == profile


def test_a_grounded_answer():
    reading = find_profile("LightOnOCR-3-4B").parse(
        "</think>![header](100,10,900,30) Estuary Review\n\n![title](100,50,900,100) Tides\n\n"
        "![text](100,200,450,900) The height \\$h_0\\$ costs \\$5 or \\$6 and\n\n"
        "![text+](550,200,900,300) no more.\n\n![image](550,400,900,600) A pier\n\n"
        f"![chart](0,0,1000,1000) {TABLE}\n![novel](1,1,2,2) - One\n- Two\n\n![footnote](100,9"
    )
    assert reading.text == (
        "# Tides\n\nThe height \\(h_0\\) costs \\$5 or \\$6 and no more.\n\n[Figure: A pier]\n\n"
        f"{TABLE}\n\n- One\n- Two"
    )
    assert reading.blocks[1].boxes == ((0.1, 0.2, 0.45, 0.9), (0.55, 0.2, 0.9, 0.3))
    assert reading.margins == ["Estuary Review"]


@pytest.mark.parametrize(
    ("profile", "key", "bbox", "labels"),
    [
        ("infinity-parser2", "text", [0, 500, 500, 1000], "header title formula figure table"),
        (
            "ovisocr3",
            "content",
            [0, 499.5, 499.5, 999],
            "number doc_title display_formula image table",
        ),
        ("dots-mocr", "text", [0, 700, 504, 1400], "Page-header Title Formula Picture Table"),
    ],
)
def test_one_parser_reads_each_json_layout(profile, key, bbox, labels):
    texts = "12", "Tides\nand times", "x^2", '<img src="a.png">', TABLE
    regions = [
        {"bbox": bbox, "category": label, key: text}
        for label, text in zip(labels.split(), texts, strict=True)
    ]
    answer = f"```json\n{json.dumps(regions)}\n```"
    reading = find_profile("", profile).parse(answer, (1000, 1390))
    assert reading.text == f"# Tides and times\n\n\\[x^2\\]\n\n[Figure]\n\n{TABLE}"
    assert [block.kind for block in reading.blocks] == ["heading", "formula", "figure", "table"]
    assert {block.box for block in reading.blocks} == {(0, 0.5, 0.5, 1)}
    assert (reading.margins, reading.reason) == (["12"], "")


def test_a_cut_array_keeps_its_whole_objects_and_is_doubted():
    first = json.dumps({"bbox": [1, 2, 3, 4], "category": "text", "text": "Whole."})
    answer = f"[{first}, {first.replace('Whole', 'Cut')}]"
    for end in range(len(first) + 1, len(answer) - 1):
        reading = find_profile("", "infinity-parser2").parse(answer[:end])
        assert reading.text == "Whole."
        assert reading.reason == ("the answer breaks off" if end > len(first) + 3 else "")


@pytest.mark.parametrize(
    "answer", ["Just prose.", '{"text": "x"}', "[1, 2]", '[{"bbox": [1', "[" * 999]
)
def test_anything_else_costs_an_attempt(answer):
    with pytest.raises(PageError, match="not a JSON array"):
        find_profile("", "ovisocr3").parse(answer)


async def test_without_its_prompt_a_model_is_refused_unless_the_generic_profile_is_named():
    settings = {"engine": "vlm", "model": "rednote-hilab/dots.mocr"}
    assert (await choose_recipe(Settings(**settings, profile="generic"), None)).profile == "generic"
    assert (await choose_recipe(Settings(**settings, prompt="Go"), None)).profile == "dots-mocr"
    assert find_profile("dots.mocr", prompt="Go").prompt_text().endswith("<|endofimg|>Go")
    with pytest.raises(SetupError, match="--prompt"):
        await choose_recipe(Settings(**settings), None)


def test_a_prompt_comes_from_the_models_folder_or_once_from_the_hub(tmp_path, monkeypatch):
    folder = tmp_path / "ATH-MaaS/OvisOCR3/resolve/main"
    (folder / "prompts").mkdir(parents=True)
    (folder / "prompts/document_structured.txt").write_text("Parse it.\n")
    assert find_profile(str(folder), "ovisocr3").prompt_text() == "Parse it."

    hub = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("PAGEMILL_HOME", str(tmp_path / "home"))
    assert find_profile("ovisocr3").prompt_text() == "Parse it."
    with pytest.raises(SetupError, match="HTTP 404"):
        read_prompt("some/model", "prompt.txt")
    hub.shutdown()
    hub.server_close()
    read_prompt.cache_clear()
    assert find_profile("ovisocr3").prompt_text() == "Parse it."
    read_prompt.cache_clear()
