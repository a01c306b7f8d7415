import re
from pathlib import Path

import pytest

from scripts import document_settings

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
SOURCE_FOLDERS = ("pagemill", "flows", "tasks", "deployments", "scripts", "benchmarks", ".ci")
SOURCE_FOLDERS += ("training",)
each_page = pytest.mark.parametrize(
    "page", [README, ROOT / "CHANGELOG.md", *MANUAL], ids=lambda page: page.name
)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_settings_page_is_current():
    assert document_settings.PAGE.read_text() == document_settings.page()


@each_page
def test_links_and_their_anchors_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page)] == []


@each_page
def test_source_paths_and_benchmarks_exist(page):
    text = page.read_text()
    folders = "|".join(map(re.escape, (*SOURCE_FOLDERS, "tests", "examples")))
    paths = re.findall(rf"(?<![\w./-])(?:{folders})/[\w./-]*", text)
    modules = re.findall(r"(?<![\w/])benchmarks(?:\.(?!md\b)[a-z_]+)+", text)
    paths += [f"{module.replace('.', '/')}.py" for module in modules]
    assert [path for path in paths if not (ROOT / path.rstrip(".")).exists()] == []


def test_pages_that_the_source_names_exist():
    files = [ROOT / "prefect.yaml"]
    for folder in SOURCE_FOLDERS:
        files += [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).rglob("*.yaml")]
    named = {
        link for file in files for link in re.findall(r"docs/[\w-]+\.md[#\w-]*", file.read_text())
    }
    assert named
    assert [link for link in named if not resolves(link, README)] == []


def test_the_readme_lists_every_page():
    readme = README.read_text()
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in readme] == []
