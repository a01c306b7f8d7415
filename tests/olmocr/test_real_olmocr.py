"""The real olmocr package makes a workspace, and its viewer opens what Pagemill makes of it."""

import importlib.util
import shutil
import subprocess
import sys

import pytest

from tests.support import command
from tests.support.corpus import answer_text, write_pdf
from tests.support.simulator import MODEL, Reply, Simulator

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("pdftoppm"), reason="olmOCR needs poppler-utils"),
    pytest.mark.skipif(not importlib.util.find_spec("olmocr"), reason="needs pagemill[olmocr]"),
]
# The viewer calls a function that smart_open has since removed.
VIEWER = """
import runpy, smart_open
smart_open.smart_open = smart_open.open
runpy.run_module("olmocr.viewer.dolmaviewer", run_name="__main__")
"""


def test_the_same_command_line_completes_olmocrs_workspace(pagemill_home, tmp_path):
    def olmocr(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=pagemill_home.environment,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stderr

    def texts():
        found = [(r["metadata"]["Source-File"], r["text"]) for r in command.records(workspace)]
        assert len(found) == len(dict(found))
        return dict(found)

    def script(page, attempt, body):
        return Reply(raw="---\nnonsense: [\n---") if page in {(2, 2), (3, 1), (4, 1)} else None

    workspace = tmp_path / "work"
    for number, pages in enumerate((2, 3, 2, 1), 1):
        write_pdf(tmp_path / f"in/{number}.pdf", number, pages)
    with Simulator(script=script) as server:
        line = [
            *("work", "--pdfs", *(f"in/{number}.pdf" for number in (1, 2, 3, 4))),
            *("--server", server.url, "--model", MODEL, "--markdown", "--pages_per_group", "4"),
            *("--max_page_retries", "1", "--max_page_error_rate", "0.4", "--workers", "2"),
        ]
        olmocr("-m", "olmocr.pipeline", *line)
        theirs = texts()
        assert set(theirs) == {"in/1.pdf", "in/2.pdf"}
        originals = {path.name: path.read_bytes() for path in workspace.glob("results/*")}

        server.script = None
        server.requests.clear()
        command.pagemill(pagemill_home, *line, cwd=tmp_path, expect=3)
        assert server.requests == {(3, 1): 1, (3, 2): 1, (4, 1): 1}

    assert texts() == theirs | {
        "in/3.pdf": f"{answer_text(3, 1)}\n\n{answer_text(3, 2)}",
        "in/4.pdf": answer_text(4, 1),
    }
    assert {p.name: p.read_bytes() for p in workspace.glob("olmocr/results/*")} == originals
    assert not (workspace / "olmocr/markdown").exists()
    assert len(list(workspace.glob("markdown/**/*.md"))) == 4
    pages = command.pages(workspace)
    assert pages[pages.status != "ok"][["source", "page"]].to_numpy().tolist() == [["in/2.pdf", 2]]

    olmocr("-c", VIEWER, "work/results/*.jsonl", "--output_dir", "view")
    views = [path.read_text() for path in (tmp_path / "view").glob("*.html")]
    assert len(views) == 4
    assert any("Document 3 page 2" in view and "data:image/webp" in view for view in views)
