import re
from pathlib import Path

import pytest

import distal as dl

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text(p))], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's examples run in order, in one namespace, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.findall(text(page)):
        exec(compile(block, str(page), "exec"), namespace)


def test_links_lead_somewhere():
    links = [(p, to) for p in PAGES for to in re.findall(r"\]\(([^)#:]+)[)#]", text(p))]
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []


def test_links_to_headings_find_them():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [(p, *to) for p in PAGES for to in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", text(p))]
    assert links
    assert [to for p, file, to in links if to not in anchors(p.parent / file if file else p)] == []


def test_every_public_name_is_in_the_reference():
    reference = text(ROOT / "docs" / "api.md") + text(ROOT / "docs" / "models.md")
    names = [name for name in vars(dl.Simulation) if not name.startswith("_")]
    for module in (dl, dl.analysis, dl.io, dl.models, dl.plot, dl.tasks):
        names += module.__all__
    assert [name for name in names if not re.search(rf"`{name}[`(]", reference)] == []
