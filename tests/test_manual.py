"""The README and the pages in docs: their links, their index, and the first run that they show."""

import re

import pytest
from harness import BUILD, ROOT, culens

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings. A repeated one gets a number."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        anchor = first = re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def links(page):
    """Each relative link as it is written, its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        link
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# Faults: `--sync`\n## Twice\n## Twice\n```\n# code\n[x](code.md)\n```\n"
        "[`a`](#faults---sync) [b](a.md#twice-1) `f[0](x)` [c](https://example.com)\n"
        "[d](#code) [e](b.md) [f](a.md#twice-2)\n"
    )
    assert broken_links(page) == ["#code", "b.md", "a.md#twice-2"]


def test_the_index_lists_every_page():
    listed = {target.name for _, target, _ in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_pages_that_the_man_page_names_exist():
    named = re.findall(r"docs/[\w-]+\.md", (DOCS / "culens.1").read_text().replace("\\-", "-"))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_first_run_prints_what_the_manual_shows():
    page = (DOCS / "findings.md").read_text()
    command, shown = re.search(r"```console\n\$ culens (.*?)\n(.*?)```", page, re.S).groups()
    done = culens(*(re.sub(r"^build/", lambda _: f"{BUILD}/", word) for word in command.split()))

    def steady(text):
        """Without what depends on the driver, the compiler's inlining and the machine's speed."""
        text = re.sub(r"(?<=per iteration),.*|, inlined|[^\s(]*(?=examples/)", "", text)
        return [line for line in text.splitlines() if "stand-in driver" not in line]

    assert steady(done.stdout + done.stderr) == steady(shown)
