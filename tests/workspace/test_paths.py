import unicodedata
from pathlib import PurePosixPath

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pagemill.sources import Source
from pagemill.workspace.paths import NAME_BYTES, PATH_BYTES, MarkdownPaths


def source(name):
    archive = name.partition("::")[0] if "::" in name else ""
    return Source(name, name, archive=archive)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("/data/in/a.pdf", "data/in/a.md"),
        ("./in/v1.2.PNG", "in/v1.2.md"),
        ("../../up/a.pdf", "up/a.md"),
        ("scan", "scan.md"),
        ("s3://bucket/in/a #1?.pdf", "in/a #1?.md"),
        ("/data/set.tar.gz::./x/a.pdf", "set/x/a.md"),
        ("s3://bucket/in/set.tgz::/../a.pdf", "set/a.md"),
        ("set.zip::论文.pdf", "set/论文.md"),
    ],
)
def test_the_usual_path_is_olmocrs(name, path):
    assert MarkdownPaths([]).assign(source(name)) == f"markdown/{path}"


def test_a_collision_gets_a_tag_that_depends_on_the_source_alone():
    alone, crowded = MarkdownPaths(["markdown/a.md"]), MarkdownPaths(["markdown/a.md"])
    crowded.assign(source("a.png"))
    path = alone.assign(source("A.pdf"))
    assert path == crowded.assign(source("A.pdf"))
    assert path.startswith("markdown/A~")


def test_a_folder_that_had_to_be_renamed_stays_together():
    paths = MarkdownPaths(["markdown/a.md"])
    one, two = (PurePosixPath(paths.assign(source(f"a.md/{n}.pdf"))) for n in "12")
    assert (one.parent, one.name, two.name) == (two.parent, "1.md", "2.md")


PARTS = ["a", "A", "a.pdf", "a.png", "a.md", "A.MD", "é", "e\u0301", "ß", "SS", "..", ".", ""]
PARTS += ["x" * 255, "x" * 300, "语" * 90, "t.tar::", "\n", ".pdf", "s3:/"]
NAMES = st.lists(st.sampled_from(PARTS), min_size=1, max_size=6).map("/".join) | st.text()


@settings(
    derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)
@given(st.lists(NAMES, max_size=25), st.integers(0, 25))
def test_paths_are_distinct_short_and_inside_across_a_restart(names, restart):
    sources = list(map(source, names))
    paths = list(map(MarkdownPaths([]).assign, sources))
    assert list(map(MarkdownPaths(paths[:restart]).assign, sources[restart:])) == paths[restart:]
    folded = [PurePosixPath(unicodedata.normalize("NFC", path).casefold()) for path in paths]
    assert len(set(folded)) == len(paths)
    assert not set(folded) & {folder for path in folded for folder in path.parents}
    for path in paths:
        parts = path.split("/")
        assert (parts[0], path[-3:]) == ("markdown", ".md")
        assert not {"", ".", ".."} & set(parts)
        assert len(path.encode()) <= PATH_BYTES
        assert max(len(part.encode()) for part in parts) <= NAME_BYTES
