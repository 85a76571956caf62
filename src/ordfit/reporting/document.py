"""`of.report`."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ordfit.data.naming import Given
from ordfit.errors import OrdfitError, OrdfitWarning, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.runtime.atomic import atomic_write, is_stream
from ordfit.runtime.extras import needs_extra
from ordfit.runtime.progress import progress

if TYPE_CHECKING:
    from ordfit.reporting.page import Page


_WORD = ".docx"


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise OrdfitError(f"report() takes the path of a file, not a {type(path).__name__}.")
    if Path(path).suffix.lower() not in (".html", ".htm", _WORD) and not is_stream(path):
        raise OrdfitError(f"{str(path)!r} must end in .html for a page, or in .docx for Word.")


def compose(fit: Fit, title: str | None = None, labels: object = None) -> "Page":
    """The whole report, not yet written."""
    from ordfit.reporting.checks import run_checks
    from ordfit.reporting.checks_section import checks_section
    from ordfit.reporting.data_section import data_section
    from ordfit.reporting.differences import differences
    from ordfit.reporting.effects_section import effects_section
    from ordfit.reporting.estimates_section import estimates_section
    from ordfit.reporting.findings_section import drawn_whole, findings_section
    from ordfit.reporting.methods_section import methods_section
    from ordfit.reporting.model_section import model_section
    from ordfit.reporting.page import Item, Page
    from ordfit.reporting.subject import Subject

    subject, sections = Subject.of(fit, labels), dict[str, list[Item]]()
    with warnings.catch_warnings(), progress("Reporting", unit="piece") as tick:
        # What a result warns of is also in its note, and so on the page.
        warnings.simplefilter("ignore", OrdfitWarning)
        found, checks = differences(subject), run_checks(subject)
        for name, items in {
            "Findings": findings_section(subject, found, checks),
            "Effects": effects_section(subject, found, drawn_whole(found)),
            "Checks": checks_section(subject, checks),
            "Data": data_section(subject),
            "Model": model_section(subject),
            "Estimates": estimates_section(subject),
            "Methods": methods_section(subject, checks),
        }.items():
            sections[name] = list(items)
            tick()
    if title is None:
        name = fit.form.blueprint.response.name
        title = wording if (wording := subject.full.variable(name)) != name else f"Report on {name}"
    return Page(str(title), sections)


def save(page: "Page", path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() == _WORD:
        with needs_extra("word", "Writing Word files"):
            from ordfit.reporting.word import render
    else:
        from ordfit.reporting.web import render
    content = render(page)
    with atomic_write(path) as stream:
        stream.write(content)


def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    labels: Given | None = None,
    **unknown: object,
) -> Path:
    """Write a report on a fit, as one self-contained HTML page or in Word, and return its path.

    Its first page gives the findings in plain words, and whether the checks allow trust in them.
    The effects, checks, data, equation, parameters and a methods paragraph follow. It holds no row
    of the data and no participant's own value or label, runs no script and makes no request.

    Args:
        path: a name that ends in .html or .docx. The file is written whole or not at all.
        title: the heading. By default it is the wording of the response's question.
        labels: other words for variables and levels, as in `table`. Without one, a variable goes
            by the wording that its file carries.
    """
    refuse_unknown(report, unknown)
    check_fit("report", fit)
    check_path(path)
    save(compose(fit, title, labels), path)
    return Path(path)
