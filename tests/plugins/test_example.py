"""The example in docs/plugins.md, installed as another package's would be."""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.cpu.drawing import HARBOUR, Page
from tests.support.command import documents, pagemill, pages

MANUAL = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()


def listing(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def installed(tmp_path, pagemill_home):
    """The environment in which the example's package is found."""
    record = tmp_path / "site" / "my_plugin-1.0.dist-info"
    record.mkdir(parents=True)
    (record.parent / "my_plugin.py").write_text(listing("python"))
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: my-plugin\nVersion: 1.0\n")
    with (record / "entry_points.txt").open("w") as file:
        for group, entries in tomllib.loads(listing("toml"))["project"]["entry-points"].items():
            print(f"[{group}]", *(f"{k} = {v}" for k, v in entries.items()), sep="\n", file=file)
    paths = [str(record.parent), pagemill_home.environment.get("PYTHONPATH", "")]
    return {"PYTHONPATH": ":".join(filter(None, paths))}


@pytest.fixture
def pdf(tmp_path):
    page = Page().text(72, 100, "Harbour works", "Times-Bold", 20).paragraph(72, 140, HARBOUR)
    page.canvas.showPage()
    page.canvas.showPage()
    page.canvas.save()
    (tmp_path / "a.pdf").write_bytes(page.file.getvalue())
    return tmp_path / "a.pdf"


@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
def test_its_engine_reads_the_pages_that_have_ink(pagemill_home, installed, pdf, tmp_path):
    out = tmp_path / "out"
    pagemill(pagemill_home, out, "--pdfs", pdf, "--engine", "tesseract", environment=installed)
    assert list(pages(out).status) == ["ok", "blank"]
    assert pages(out).engine[0] == "tesseract"
    assert "harbour was dredged twice" in (out / documents(out).markdown[0]).read_text()


def test_its_exporter_gets_the_blocks(pagemill_home, installed, pdf, tmp_path):
    out = tmp_path / "out"
    arguments = out, "--pdfs", pdf, "--engine", "cpu", "--export", "outline"
    pagemill(pagemill_home, *arguments, environment=installed)
    (outline,) = out.glob("outlines/**/a.txt")
    assert outline.read_text() == "Harbour works (page 1)\n"


@pytest.mark.parametrize("flag", ["--engine", "--export"])
def test_a_name_that_no_package_has_is_wrong_usage(pagemill_home, pdf, tmp_path, flag):
    said = pagemill(pagemill_home, tmp_path / "out", "--pdfs", pdf, flag, "outline", expect=2)
    assert flag in said and "outline" in said
    assert not (tmp_path / "out").exists()
