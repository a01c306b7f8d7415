"""Every setting as a flag, a variable, a TOML key and a keyword. tests/api calls the rest."""

import inspect
import json
import shlex
import subprocess
import sys

import pytest
from pypdf import PdfWriter

import pagemill
from pagemill.settings import Settings
from tests.release.released import CHOICES, SETTINGS
from tests.support import command
from tests.support.corpus import write_pdf

# A work pool cannot go with a budget. test_deployments.py uses one.
VALUES = {name: value for name, (_, value) in SETTINGS.items() if name != "work_pool"}
PROGRAM = """
import asyncio, json, os, sys, pagemill

values, variables = map(json.loads, sys.argv[1:])
seen = []
out = pagemill.convert(
    workspace="keywords", pdfs="a.pdf", api_key="key", password="sesame",
    progress=lambda done, expected: seen.append((done, expected)), **values,
)
assert isinstance(out, pagemill.Workspace) and seen[-1] == (1, 1)
assert "Document 1 page 1" in out.text(source="a.pdf")
assert list(out.documents(text=True).text) == list(out.pages(text=True).text)
summary = pagemill.open_workspace(workspace="keywords", config="all.toml").summary()
assert (summary.documents["done"], summary.pages["ok"], summary.exit_code) == (1, 1, 0)
assert (summary.input_tokens, summary.output_tokens, summary.problems) == (0, 0, [])
assert "1 done" in summary.describe()

os.environ["PAGEMILL_PASSWORD"] = "sesame"
asyncio.run(pagemill.aconvert("file", ["a.pdf"], config="all.toml"))
os.environ.update(variables)
assert pagemill.convert("variables", "a.pdf").summary().documents["done"] == 1
"""


def test_defaults_and_choices():
    assert Settings().model_dump(include=set(SETTINGS)) == {
        name: default for name, (default, _) in SETTINGS.items()
    }
    for name, choices in CHOICES.items():
        assert [getattr(Settings(**{name: choice}), name) for choice in choices] == choices


_RUNNING = {"api_key": None, "password": (), "config": None, "progress": None}


@pytest.mark.parametrize(
    ("function", "positional", "defaults"),
    [
        (pagemill.convert, ["workspace", "pdfs"], {"pdfs": None, **_RUNNING}),
        (pagemill.aconvert, ["workspace", "pdfs"], {"pdfs": None, **_RUNNING}),
        (pagemill.retry, ["workspace"], {"suspect": False, **_RUNNING}),
        (pagemill.open_workspace, ["workspace"], {"config": None}),
        (pagemill.Workspace.documents, ["self"], {"text": False}),
        (pagemill.Workspace.pages, ["self"], {"text": False}),
        (pagemill.Workspace.text, ["self", "source"], {}),
        (pagemill.Workspace.summary, ["self"], {}),
    ],
)
def test_signatures(function, positional, defaults):
    signature = inspect.signature(function)
    assert list(signature.bind(*positional).arguments) == positional
    assert {name: signature.parameters[name].default for name in defaults} == defaults


@pytest.fixture
def secret_block(pagemill_home):
    api = pagemill_home.api
    kind = api("GET", "/block_types/slug/secret")["id"]
    query = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
    schema = api("POST", "/block_schemas/filter", query)[0]["id"]
    block = {"block_type_id": kind, "block_schema_id": schema, "data": {"value": "unused"}}
    created = api("POST", "/block_documents/", {"name": VALUES["api_key_block"], **block})
    yield
    api("DELETE", f"/block_documents/{created['id']}")


def typed(value):
    return shlex.join(value) if isinstance(value, list) else str(value)


def test_each_way_of_giving_them_reaches_the_run(pagemill_home, secret_block, tmp_path):
    locked = PdfWriter(clone_from=write_pdf(tmp_path / "plain.pdf", 1, 1))
    locked.encrypt("sesame")
    locked.write(tmp_path / "a.pdf")

    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={typed(value)}")
        for name, value in VALUES.items()
    ]
    flags += ["--api-key", "key", "--password", "sesame", "--disk-logging", "run.log"]
    inputs = ["--pdfs", "a.pdf", "missing.pdf"]
    command.pagemill(pagemill_home, "convert", "flags", *inputs, *flags, cwd=tmp_path, expect=3)
    assert list(command.documents(tmp_path / "flags").status) == ["done", "failed"]
    assert (tmp_path / "run.log").read_text()

    toml = "".join(f"{name} = {json.dumps(value)}\n" for name, value in VALUES.items())
    (tmp_path / "all.toml").write_text(toml)
    variables = {f"PAGEMILL_{name.upper()}": typed(value) for name, value in VALUES.items()}
    program = [sys.executable, "-c", PROGRAM, json.dumps(VALUES), json.dumps(variables)]
    subprocess.run(program, cwd=tmp_path, env=pagemill_home.environment, check=True)

    for way in "flags", "keywords", "file", "variables":
        saved = json.loads((tmp_path / way / "state/last-run.json").read_text())["settings"]
        assert {name: saved.get(name) for name in VALUES} == VALUES, way
