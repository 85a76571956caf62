"""Runs every Python example of the README and the manual."""

import re
from pathlib import Path

import matplotlib as mpl
import pytest

import ordfit as of

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_without_a_caution(page, tmp_path, monkeypatch):
    mpl.use("agg")
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(compile(block, str(page), "exec"), names)
        pyplot.close("all")
    assert names["of"] is of


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"^::: ordfit\.(\w+)", (ROOT / "docs" / "api.md").read_text(), re.M))
    assert set(of.__all__) <= listed
