"""The commands."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import ordfit
from ordfit.cli.interrupts import cleaning_up
from ordfit.cli.options import Reading
from ordfit.cli.output import LabelFlags, Output, check_targets, read_labels
from ordfit.cli.planning import Plan
from ordfit.cli.quantities import Effects, Quantity
from ordfit.cli.source import ModelSource, give_cautions
from ordfit.errors import OrdfitError
from ordfit.messages import shell_word
from ordfit.runtime.atomic import is_stream

app = App(
    name="ordfit",
    help="Regression for ratings, Likert items and other ordinal outcomes.",
    version=ordfit.__version__,
    help_format="plaintext",
    suppress_keyboard_interrupt=False,
)

File = Annotated[
    Path, Parameter(help="A CSV, TSV, Excel, SPSS, Stata, SAS or Parquet file; or a saved model.")
]
Formula = Annotated[
    str | None,
    Parameter(help='Such as "rating ~ temp + (1 | judge)". A saved model needs none.'),
]

_SOURCE, _OUTPUT, _QUANTITY, _EFFECTS = ModelSource(), Output(), Quantity(), Effects()
_PLAN = Plan()
_FOR_PROGRAMS = ("csv", "json")
_FIRST_COMMANDS = {
    "wine": '"rating ~ temp + contact + (1 | judge)"',
    "housing": '"sat ~ infl + type + cont" --weights n --levels low,medium,high',
    "pillok": '"pillok ~ 1" --weights n --levels StrDisag,Disagree,Agree,StrAgree',
}


@app.command(sort_key=0)
def describe(
    file: Annotated[Path, Parameter(help="A CSV, TSV, Excel, SPSS, Stata, SAS or Parquet file.")],
    /,
    *,
    out: Output = _OUTPUT,
    reading: Reading = _SOURCE.reading,
) -> None:
    """List a file's columns with their numbers, wording, answers and missing values."""
    check_targets({"--output": out.output}, [file, reading.catalog])
    out.chosen()
    out.write(ordfit.describe(reading.read(file, "response")))


@app.command(sort_key=1)
def fit(
    file: File,
    formula: Formula = None,
    /,
    *,
    level: float = 0.95,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Fit a model and print its summary.

    Args:
        level: of the intervals.
    """
    from ordfit.render.tables import Table

    format, model = out.chosen(), source.obtain(file, formula, out.output)
    # On a terminal, the summary's own cautions are enough.
    if out.output or out.for_paper or format in _FOR_PROGRAMS or not sys.stdout.isatty():
        give_cautions(model)
    if out.for_paper:
        return out.write(model, level=None if level == 0.95 else level)
    if format == "csv":
        return out.write(Table(model.tidy(level=level)))
    names = [name for name in ("nobs", "loglik", "aic", "bic", "converged") if hasattr(model, name)]
    statistics = {name: getattr(model, name) for name in names}
    return out.write(replace(model.summary(level), statistics=statistics))


@app.command(sort_key=2)
def effects(
    file: File,
    formula: Formula = None,
    /,
    *,
    newdata: Path | None = None,
    wanted: Effects = _EFFECTS,
    quantity: Quantity = _QUANTITY,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Estimate how the answers change with the predictors.

    Args:
        newdata: a file of rows to average over, instead of the fitted ones.
    """
    model, rows = source.model_and_rows(file, formula, out, newdata)
    found = wanted.estimate(model, quantity, rows)
    as_it_is = out.for_paper or out.chosen() in ("text", *_FOR_PROGRAMS)
    out.write(found if as_it_is else ordfit.table(found))


@app.command(sort_key=3)
def predict(
    file: File,
    formula: Formula = None,
    /,
    *,
    newdata: Path | None = None,
    intervals: Annotated[bool, Parameter(negative=())] = False,
    quantity: Quantity = _QUANTITY,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Predict the answer in each row of a new file.

    Args:
        newdata: the file of rows to predict; by default the fitted rows.
        intervals: give a line for each row and category, with its error and 95% interval.
    """
    model, rows = source.model_and_rows(file, formula, out, newdata)
    if intervals:
        options = replace(quantity, random=quantity.random or "fitted").arguments()
        return out.write(ordfit.predictions(model, rows, **options))
    return out.write(quantity.predictions(model, rows))


@app.command(sort_key=4)
def items(
    file: File,
    formula: Formula = None,
    /,
    *,
    group: str | None = None,
    level: float = 0.95,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Give each item's discrimination and difficulties, for a model with --thresholds-by.

    Args:
        group: the grouping factor whose intercept is the trait; by default that with most groups.
        level: of the intervals.
    """
    model, _ = source.model_and_rows(file, formula, out)
    out.write(ordfit.item_parameters(model, group=group, level=level))


@app.command(sort_key=5)
def reliability(
    file: File,
    formula: Formula = None,
    /,
    *,
    newdata: Path | None = None,
    level: float = 0.95,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Say how well each grouping factor's effects are measured, by one answer and by all.

    Args:
        newdata: a file with one row for each planned answer, instead of the fitted ones.
        level: of the intervals.
    """
    model, rows = source.model_and_rows(file, formula, out, newdata)
    out.write(ordfit.reliability(model, rows, level=level))


@app.command(sort_key=6)
def random(
    file: File,
    formula: Formula = None,
    /,
    *,
    kind: Literal["slopes", "drop", "components"] = "slopes",
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Check a mixed model's random terms.

    Args:
        kind: test the slopes that it leaves out, test its effects by dropping each, or give their
            principal components.
    """
    model, _ = source.model_and_rows(file, formula, out)
    if kind == "components":
        return out.write(ordfit.principal_components(model))
    return out.write(
        ordfit.drop1(model, random=True) if kind == "drop" else ordfit.slope_test(model)
    )


@app.command(sort_key=7)
def validate(
    file: File,
    formula: Formula = None,
    /,
    *,
    newdata: Path | None = None,
    new_weights: str | None = None,
    random: Literal["fitted", "population", "zero"] | None = None,
    resamples: int | None = None,
    by: str | None = None,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Give concordance and proper scores: on a new file, or corrected for optimism.

    Args:
        newdata: a file of rows with answers that the model has not seen.
        new_weights: the column of that file's weights; by default the one that the fit uses.
        random: whether that file's known groups get their own effects; by default they do.
        resamples: of the bootstrap, without --newdata; 200 by default.
        by: the column whose groups it resamples whole; by default the model's outermost.
    """
    source, seed = source.seed_apart()
    if newdata is None and new_weights is not None:
        raise OrdfitError("--new-weights goes with --newdata.")
    if newdata is not None and (resamples, by) != (None, None):
        raise OrdfitError("--resamples and --by are for the bootstrap, not for --newdata.")
    model, rows = source.model_and_rows(file, formula, out, newdata)
    if rows is None:
        found = ordfit.validate(model, random=random, draws=resamples, cluster=by, seed=seed)
    else:
        named = source.model.weights or source.model.sampling_weights
        weights = new_weights or (named if named in rows else None)
        found = ordfit.validate(model, rows, weights=weights, random=random)
    out.write(found)


@app.command(sort_key=8)
def loo(
    file: File,
    formula: Formula = None,
    /,
    *,
    by: str | None = None,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Cross-validate a Bayesian model, leaving out each row or each group in turn.

    Args:
        by: the column whose groups are left out whole, such as person.
    """
    source = replace(source, sampling=replace(source.sampling, bayes=formula is not None))
    model, _ = source.model_and_rows(file, formula, out)
    if not isinstance(model, ordfit.BayesFit):
        raise OrdfitError("loo needs a model that was fitted with --bayes.")
    out.write(ordfit.loo(model, by))


@app.command(sort_key=9)
def power(
    file: Path | None = None,
    formula: Formula = None,
    /,
    *,
    newdata: Path | None = None,
    plan: Plan = _PLAN,
    out: Output = _OUTPUT,
    source: ModelSource = _SOURCE,
) -> None:
    """Give a study's power or size: from a pilot's model, or from --control and --odds-ratio.

    Args:
        file: a pilot's data, or a saved model.
        newdata: a file with the study's layout, instead of the fitted rows.
    """
    options, (source, seed) = plan.arguments(), source.seed_apart()
    if file is None:
        check_targets({"--output": out.output}, [])
        if source != _SOURCE or newdata is not None:
            raise OrdfitError("Flags about a model or its data need a file.")
        return out.write(ordfit.power(**options))
    model, rows = source.model_and_rows(file, formula, out, newdata)
    return out.write(ordfit.power(model, data=rows, seed=seed, **options))


@app.command(sort_key=10)
def report(
    file: File,
    formula: Formula = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o", group="Output")],
    title: Annotated[str | None, Parameter(group="Output")] = None,
    label: LabelFlags = None,
    format: Annotated[Literal["html"], Parameter(show=False)] = "html",
    source: ModelSource = _SOURCE,
) -> None:
    """Write a report that opens with the findings, as one HTML page or in Word.

    Args:
        output: the file to write, such as report.html or report.docx.
        title: the page's heading.
    """
    from ordfit.reporting.document import check_path, compose, save

    check_path(output)
    labels = read_labels(label)
    model = source.obtain(file, formula, output)
    give_cautions(model)
    page = compose(model, title, labels).for_shell()
    with cleaning_up():
        save(page, output)


@app.command(sort_key=11)
def example(name: Literal["wine", "housing", "pillok"], /, *, out: Output = _OUTPUT) -> None:
    """Write out a small published data set, as CSV by default.

    Args:
        name: which one.
    """
    from ordfit.render.tables import Table

    check_targets({"--output": out.output}, [])
    data = ordfit.example(name)
    out.write(Table(data, name, (data.attrs["credit"],)), "csv")
    file = f"{name}.csv" if out.output is None or is_stream(out.output) else out.output
    command = f"ordfit fit {shell_word(file)} {_FIRST_COMMANDS[name]}"
    print(f"Source: {data.attrs['credit']}.\nTry: {command}", file=sys.stderr)
