"""The commands."""

from pathlib import Path

from cyclopts import App

import ordfit
from ordfit.cli.options import Modelling, Reading

app = App(
    name="ordfit",
    help="Regression for ratings, Likert items and other ordinal outcomes.",
    version=ordfit.__version__,
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)


@app.command
def fit(
    file: Path,
    formula: str,
    /,
    *,
    model: Modelling = Modelling(),  # noqa: B008
    reading: Reading = Reading(),  # noqa: B008
) -> None:
    """Fit a model and print its summary.

    Args:
        file: a CSV, TSV, Excel, SPSS, Stata, SAS or Parquet file.
        formula: such as "rating ~ temp + contact + (1 | judge)".
    """
    print(ordfit.fit(formula, reading.read(file), **model.arguments()).summary())
