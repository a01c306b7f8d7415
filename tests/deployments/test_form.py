import random
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from prefect.utilities.names import generate_slug

import pagemill
from pagemill.errors import UsageError
from pagemill.flows.convert import convert
from pagemill.orchestration import form
from pagemill.orchestration.artifacts import _rows, artifact_key
from pagemill.orchestration.naming import is_generated
from pagemill.settings import Settings
from pagemill.workspace.summary import Problem, Summary


def test_white_space_around_values_is_trimmed():
    typed = {
        "workspace": " my out\n",
        "pdfs": ["a b.pdf\r\n\n c.pdf ", " ", "d\t"],
        "settings": {"model": "m\n", "prompt": " Read.\n", "workers": 2, "pages": None},
    }
    assert form.trimmed(typed) == {
        "workspace": "my out",
        "pdfs": ["a b.pdf", "c.pdf", "d"],
        "settings": {"model": "m", "prompt": " Read.\n", "workers": 2, "pages": None},
    }


def test_a_schedule_overrides_only_what_it_fills_in():
    served = {"server": ["a"], "password_block": "p", "apply_filter": True, "model": "m"}
    dialog = {"server": [], "password_block": None, "apply_filter": False, "model": "n"}
    assert form.overlaid(
        {"workspace": "out", "pdfs": ["in"], "settings": served},
        {"workspace": "", "pdfs": ["other"], "settings": dialog},
    ) == {
        "workspace": "out",
        "pdfs": ["other"],
        "settings": {"server": ["a"], "password_block": "p", "apply_filter": False, "model": "n"},
    }


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("give --password", 'give "Password Block"'),
        ("too long (--max-page-seconds).", 'too long ("Max Page Seconds").'),
        ("Check --model and --server.", 'Check "Model" and "Server".'),
        ("Mend it; the same command continues.", "Mend it; a retry continues."),
        ("Run `pagemill worker --work-pool a`.", None),
        ("a--model.pdf, --model.pdf, --model-2 and --max-num-seqs", None),
    ],
)
def test_messages_name_fields(message, worded):
    assert form.in_form_words(message) == (worded or message)


def test_each_setting_is_called_what_the_form_calls_it():
    fields = convert.parameters.definitions["Settings"]["properties"]
    for name, field in fields.items():
        assert form.in_form_words(f"--{name.replace('_', '-')}") == f'"{field["title"]}"'


@pytest.mark.parametrize("name", Settings.model_fields)
def test_a_field_that_was_not_touched_is_as_a_flag_that_was_not_given(name):
    schema = convert.parameters.model_dump_for_openapi()
    for default in (
        schema["properties"]["settings"]["default"][name],
        schema["definitions"]["Settings"]["properties"][name].get("default"),
    ):
        sent = form.settings_of({name: default})
        assert (sent.saved(), sent.model_dump()) == ({}, Settings().model_dump())


def test_only_serve_and_read_ask_whether_a_setting_was_named():
    """It cannot be told for a run from a form, which names them all. Neither has a form."""
    root = Path(pagemill.__file__).parent
    folders = [root, *(path for path in root.iterdir() if path.is_symlink())]
    sources = [path for folder in folders for path in folder.rglob("*.py")]
    asking = re.compile(r"model_fields_set|\bexclude_unset")
    found = {str(path.relative_to(root)) for path in sources if asking.search(path.read_text())}
    assert found == {"deployments/flags.py", "api/reading.py"}


def test_a_wrong_setting_is_named_without_its_value():
    with pytest.raises(UsageError, match=r'^"Server": a URL cannot carry a key') as refused:
        form.settings_of({"server": ["http://me:hunter2@gpu"]})
    assert "hunter2" not in str(refused.value)


def test_only_prefects_own_names_count_as_made_up():
    assert all(is_generated(generate_slug(2)) for _ in range(500))
    assert is_generated("Licensed-Crow")
    assert not any(map(is_generated, ["march-invoices", "March invoices", "falcon", "Q3-report"]))


def test_each_workspace_has_keys_of_its_own_that_prefect_accepts():
    keys = [artifact_key(url, "summary") for url in ("/a/My Out", "/b/My Out", "s3://b/文書")]
    assert len(set(keys)) == 3
    assert [key.rpartition("-")[0] for key in keys] == ["my-out-summary"] * 2 + ["summary"]


def test_a_name_in_the_table_of_problems_is_no_markup():
    """Prefect's V1 UI renders each cell as Markdown. Its V2 UI shows the cell as it is."""
    chance, markdown = random.Random(1), MarkdownIt("commonmark").enable("strikethrough")
    pieces = [*"ab1 _*`~#>-+.!\\[]()<", "](x)", "<b>", "&amp;", "]: x", "1. "]
    ordinary = ["in/my_scan_2 (1).pdf", "[draft] R&D.pdf", "s3://b/文書 #1.pdf"]
    names = [f"{''.join(chance.choices(pieces, k=6)).strip()}.pdf" for _ in range(500)]
    problems = [Problem(name, "failed", "") for name in ordinary + names]
    cells = [row["input"] for row in _rows(Summary("out", {}, {}, problems=problems))]
    assert cells[:3] == ordinary
    for name, cell in zip(ordinary + names, cells, strict=True):
        assert name in cell
        text = escapeHtml(name)
        assert markdown.render(cell) in (f"<p>{text}</p>\n", f"<p><code>{text}</code></p>\n")
