"""`of.report`."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from ordfit.errors import OrdfitError, OrdfitWarning, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.messages import Message
from ordfit.render.tables import Table
from ordfit.runtime.atomic import is_stream
from ordfit.runtime.progress import progress

if TYPE_CHECKING:
    from ordfit.reporting.page import Page


def check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise OrdfitError(f"report() takes the path of a file, not a {type(path).__name__}.")
    if Path(path).suffix.lower() not in (".html", ".htm") and not is_stream(path):
        raise OrdfitError(f"A report is an HTML page, so {str(path)!r} must end in .html.")


def compose(fit: Fit, title: str | None = None) -> "Page":
    """The whole page, not yet written."""
    from ordfit.reporting.checks_section import checks_section
    from ordfit.reporting.data_section import data_section
    from ordfit.reporting.effects_section import effects_section
    from ordfit.reporting.estimates_section import estimates_section
    from ordfit.reporting.methods_section import methods_section
    from ordfit.reporting.model_section import model_section
    from ordfit.reporting.page import Finding, Item, Page
    from ordfit.reporting.privacy import shareable

    fit = shareable(fit)
    writers = {
        "Data": data_section,
        "Model": model_section,
        "Estimates": estimates_section,
        "Effects": effects_section,
        "Checks": checks_section,
    }
    sections: dict[str, list[Item]] = {name: [] for name in writers}
    with warnings.catch_warnings(), progress("Reporting", unit="piece") as tick:
        # What a result warns of is also in its note, and so on the page.
        warnings.simplefilter("ignore", OrdfitWarning)
        for name, write in writers.items():
            for item in write(fit):
                sections[name].append(item)
                tick()
    checks = [item.title for item in sections["Checks"] if isinstance(item, Table)]
    sections["Methods"] = list(methods_section(fit, checks))
    opening: list[Item] = [Finding(Message("Caution: {it}", it=c), True) for c in fit.cautions]
    if title is None:
        title = f"{fit.summary().title} of {fit.form.blueprint.response.name}"
    return Page(str(title), opening, sections)


def report(
    fit: Fit, path: str | os.PathLike[str], *, title: str | None = None, **unknown: object
) -> Path:
    """Write one self-contained HTML page on a fit, and return its path.

    It gives the data, the model in words and as an equation, the estimates, effects with their
    plots, checks with what each means, and a methods paragraph. It holds no row of the data, no
    participant's own value and no group's label, runs no script and makes no request.

    Args:
        path: a name that ends in .html. The file is written whole or not at all.
        title: the page's heading.
    """
    refuse_unknown("report", unknown, ("path", "title"))
    check_fit("report", fit)
    check_path(path)
    compose(fit, title).save(path)
    return Path(path)
