"""The report as markup, in a browser, on paper and in Word."""

import html
import os
import re
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import docx
import numpy as np
import pandas as pd
import pytest

import ordfit as of

TAG = '"><img src=asked.png>'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def marked_up():
    """A fit whose every label is markup that would ask the test's server for a file."""
    data = of.example("wine").rename(columns={"rating": f"r{TAG}", "judge": f"j{TAG}"})
    data["temp"] = data["temp"].cat.rename_categories([f"$a{TAG}", "<script>$"])
    return of.fit(f"`r{TAG}` ~ temp * contact + (1 | `j{TAG}`)", data)


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A page with nine long answers and long levels, some of them without a space."""
    rng = np.random.default_rng(3)
    answers = [f"Neither favourably nor unfavourably (step {letter})" for letter in "abcdefghi"]
    team = rng.choice([f"{'Kundenzufriedenheit' * 4}{letter}" for letter in "abcdef"], 900)
    site = rng.choice(["Head office and the regional branches", "Warehouse" * 6], 900)
    y = np.digitize((site < "I") + rng.logistic(size=900), np.linspace(-2, 3, 8))
    data = pd.DataFrame({"team": team, "site": site, "y": np.array(answers)[y]})
    fit = of.fit("y ~ team + site", data, levels=answers)
    return of.report(fit, tmp_path_factory.mktemp("wide") / "report.html")


@contextmanager
def served(directory):
    """The address of a server for `directory`, and the paths that it is asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def browse(page, *actions):
    flags = [
        *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
        *["--disable-background-networking", "--disable-component-update"],
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        *[f"--user-data-dir={page.parent / 'profile'}", "--enable-logging=stderr"],
    ]
    with served(page.parent) as (address, asked):
        command = [CHROMIUM, *flags, *actions, f"{address}/{page.name}"]
        return subprocess.run(command, capture_output=True, timeout=120), asked


def numbers(text):
    return Counter(re.findall(r"\d+\.\d+|\d+%", text))


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    return html.unescape(re.sub(r"<[^>]*>", " ", body))


def test_labels_stay_text(marked_up, tmp_path):
    path = of.report(marked_up, tmp_path / "report.html", title=f"</title>{TAG}")
    page = path.read_text(encoding="utf-8")
    assert "<script" not in page
    assert page.count("<img") == page.count('src="data:image/png') > 0
    assert set(re.findall(r'(?:href|src)="(#|[a-z]*)', page)) == {"#", "data"}


def test_word_holds_the_page_s_numbers_and_the_labels_as_text(marked_up, tmp_path):
    options = {"title": f"</w:t>{TAG}\x07", "labels": {"contact": "{ DDE } & <w:fldSimple/>"}}
    document = docx.Document(of.report(marked_up, tmp_path / "report.docx", **options))
    body = document.element.body
    text = " ".join(run.text for run in body.xpath(".//w:t"))
    assert all(own in text for own in (f"</w:t>{TAG}", "<script>$", "{ DDE } & <w:fldSimple/>"))
    assert not body.xpath(".//w:fldSimple | .//w:instrText | .//w:hyperlink")
    assert numbers(text) == numbers(text_of(of.report(marked_up, tmp_path / "r.html", **options)))
    page = document.sections[0]
    for table in document.tables:
        room = page.page_width - page.left_margin - page.right_margin
        assert sum(column.width for column in table.columns) <= 1.001 * room


@needs_chromium
def test_a_browser_opens_the_page_and_asks_for_nothing_else(marked_up, tmp_path):
    done, asked = browse(of.report(marked_up, tmp_path / "report.html"), "--dump-dom")
    assert b"<h2>Methods</h2>" in done.stdout
    assert asked == ["/report.html"]
    # The page's policy blocks any other request, and the browser would log that.
    assert b"Content Security Policy" not in done.stderr


@needs_chromium
def test_no_number_is_lost_on_paper_and_the_findings_take_one_page(wide):
    pypdf = pytest.importorskip("pypdf")
    paper = wide.with_suffix(".pdf")
    browse(wide, f"--print-to-pdf={paper}", "--no-pdf-header-footer")
    pages = [page.extract_text() for page in pypdf.PdfReader(paper).pages]
    assert not numbers(text_of(wide)) - numbers(" ".join(pages))
    assert "be trusted?" in pages[0]
    assert pages[1].startswith("E")
    assert "Each predictor is changed" in pages[1]


@needs_chromium
def test_nothing_overflows_a_phone(wide):
    probe = wide.with_name("phone.html")
    probe.write_text(
        """<iframe src="report.html" width="340" height="600" onload="
        const page = this.contentDocument, width = page.documentElement.clientWidth;
        const cut = [...page.querySelectorAll('body *')].filter(own =>
            own.getBoundingClientRect().right > width + 1
            || (own.clientWidth && own.scrollWidth > own.clientWidth + 6));
        document.body.textContent = `cells ${page.querySelectorAll('td').length > 99}, `
            + `cut [${cut.map(own => own.textContent.slice(0, 30))}]`"></iframe>"""
    )
    assert "cells true, cut []" in browse(probe, "--dump-dom")[0].stdout.decode()
