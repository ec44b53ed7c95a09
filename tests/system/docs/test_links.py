"""Whatever the Markdown pages and the product's messages point to exists."""

import re

import pytest

from tests.support.paths import DOCS, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md"), ROOT / "examples/README.md"])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_every_relative_link_and_anchor_resolves(page):
    broken = [
        (file, anchor) for file, anchor in links(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


@every_page
def test_every_path_in_the_checkout_that_a_page_names_exists(page):
    named = re.findall(r"`((?:benchmarks|collector|deploy|examples|miner|schemas|tests)/[^`\s]*)`", prose(page))
    assert [path for path in named if not any(ROOT.glob(path))] == []


def test_the_readme_links_to_every_page():
    assert set(DOCS.rglob("*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_every_page_that_the_source_names_exists():
    folders = [ROOT / name for name in ("benchmarks", "collector", "deploy", "miner", "schemas")]
    files = [
        file for folder in folders for file in folder.rglob("*") if file.suffix in (".py", ".html", ".toml", ".yaml")
    ]
    named = {page for file in files for page in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8"))}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
