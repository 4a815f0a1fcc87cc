import re
from pathlib import Path

import pytest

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
