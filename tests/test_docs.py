import re
import shutil
from datetime import date
from pathlib import Path

import pytest

import flapcast
from docs.generate import pages
from flapcast.pipeline.runs import run_backfill
from flapcast.storage.workspace import Workspace

ROOT = Path(__file__).parents[1]
COOKBOOK = (ROOT / "docs/cookbook.md").read_text()
QUERIES = re.findall(r"^## ([^\n]+)\n[^#]*?```sql\n(.*?)```", COOKBOOK, re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def with_history(published, tmp_path_factory):
    root = shutil.copytree(published.root, tmp_path_factory.mktemp("cookbook") / "workspace")
    run_backfill(Workspace(root), date(2025, 3, 5), date(2025, 3, 10), every=5)
    return root


@pytest.mark.parametrize("query", [pytest.param(sql, id=title) for title, sql in QUERIES])
def test_each_cookbook_query_finds_something(with_history, query):
    assert len(flapcast.query(with_history, query)) > 0


def test_the_cookbook_python(fleet_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(fleet_files, "exports", ignore=shutil.ignore_patterns("*-03-0[18].*"))
    exec(re.search(r"```python\n(.*?)```", COOKBOOK, re.DOTALL)[1], names := {})
    assert names["worst"].equals(names["risk"].head(3))


def test_the_generated_pages_are_current():
    stale = [name for name, text in pages().items() if (ROOT / "docs" / name).read_text() != text]
    assert not stale, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
