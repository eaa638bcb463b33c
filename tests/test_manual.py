"""The manual's links lead somewhere, and it stays short."""

import re

import pytest

from workspace import CHECKOUT

MANUAL = sorted(CHECKOUT.glob("docs/**/*.md"))
PAGES = [*MANUAL, *(CHECKOUT / x for x in ("README.md", "CHANGELOG.md", "config/README.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", x.lower()).replace(" ", "-") for x in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_guides_are_short_and_the_index_names_every_page():
    words = {page: len(page.read_text().split()) for page in MANUAL}
    assert sum(words.values()) <= 30_000
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if words[page] > 800] == []
    index = CHECKOUT / "docs/README.md"
    names = (str(page.relative_to(index.parent)) for page in MANUAL if page != index)
    assert [name for name in names if f"({name})" not in index.read_text()] == []
