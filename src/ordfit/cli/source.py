"""Where a command's model comes from: a file and a formula, or a saved fit."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import ordfit
from ordfit.cli.interrupts import cleaning_up
from ordfit.cli.options import Modelling, Reading, Sampling, split
from ordfit.cli.output import Output, check_targets
from ordfit.errors import OrdfitError, OrdfitWarning, caution

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_NAMES = (
    "If a column's name has spaces or signs, give it a plain one with --rename: a shell runs "
    "what backticks enclose within double quotes. ordfit describe FILE lists the columns."
)


@Parameter(name="*", negative=())
@dataclass(frozen=True)
class ModelSource:
    model: Modelling = field(default_factory=Modelling)
    sampling: Sampling = field(default_factory=Sampling)
    reading: Reading = field(default_factory=Reading)
    save: Annotated[Path | None, Parameter(group="Output")] = None
    """Also save the model, without its rows, to use later in place of FILE and FORMULA."""
    save_data: Annotated[bool, Parameter(group="Output")] = False
    """With --save, keep the fitted rows too."""

    def obtain(
        self, file: Path, formula: str | None, output: Path | None, newdata: Path | None = None
    ) -> "ordfit.Fit":
        """The fit, with its cautions not yet given. The files to write are checked first."""
        check_targets(
            {"--output": output, "--save": self.save}, [file, newdata, self.reading.catalog]
        )
        if self.save_data and self.save is None:
            raise OrdfitError("--save-data goes with --save.")
        fit = self._load(file, newdata) if formula is None else self._fit(file, formula)
        if self.save is not None:
            with cleaning_up():
                fit.save(self.save, data=self.save_data)
        return replace(fit, cautions=tuple(message.for_shell() for message in fit.cautions))

    def model_and_rows(
        self, file: Path, formula: str | None, out: Output, newdata: Path | None = None
    ) -> "tuple[ordfit.Fit, pd.DataFrame | None]":
        """The fit, whose cautions are given, and the rows of `newdata` if there is such a file."""
        out.chosen()  # Refuses a wrong format before any work is done.
        fit = self.obtain(file, formula, out.output, newdata)
        give_cautions(fit)
        if newdata is None:
            return fit, None
        return fit, self._new_rows(fit, newdata, file if formula else None)

    def seed_apart(self) -> tuple["ModelSource", int | None]:
        """For a command that draws random numbers itself, where `--seed` needs no `--bayes`."""
        seed = self.sampling.seed
        if self.sampling.bayes:
            return self, seed
        return replace(self, sampling=replace(self.sampling, seed=None)), seed

    def _fit(self, file: Path, formula: str) -> "ordfit.Fit":
        from ordfit.formulas import parse_formula

        if "~" not in formula:
            raise OrdfitError(
                f'{formula!r} is no formula. Write one in quotes, like "rating ~ temp", or give '
                "new rows with --newdata."
            )
        if not self.sampling.bayes:
            self.sampling.refuse("goes with --bayes.")
        try:
            response = parse_formula(formula).response or "response"
        except OrdfitError as error:
            raise OrdfitError(error.message.then("\n", _PLAIN_NAMES)) from error
        data = self.reading.read(file, response, split(self.model.levels))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", OrdfitWarning)
            if self.sampling.bayes:
                return ordfit.bayes(
                    formula, data, **self.model.arguments(), **self.sampling.arguments()
                )
            return ordfit.fit(formula, data, **self.model.arguments())

    def _load(self, file: Path, newdata: Path | None) -> "ordfit.Fit":
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", OrdfitWarning)
                fit = ordfit.load(file)
        except OrdfitError as error:
            hint = 'To fit a model to a data file, add a formula, such as "rating ~ temp".'
            raise OrdfitError(error.message.then(" ", hint)) from error
        for flags in (self.model, self.sampling, *[self.reading] * (newdata is None)):
            flags.refuse("does not apply to a saved model. To refit, give a file and a formula.")
        return fit

    def _new_rows(self, fit: "ordfit.Fit", path: Path, file: Path | None) -> "pd.DataFrame":
        """The rows in `path`. Flags about a format belong to `file`, if that is another kind."""
        reading = self.reading
        second = file is not None and path != file
        if file is not None and second:
            alike = path.suffix.lower() == file.suffix.lower()
            own = Reading(reading.na, reading.keep, **reading.stacking)
            own = replace(reading, sheet=None) if alike else own
            reading = _for_new_rows(fit, reading, file, own, path)
        response = fit.form.blueprint.response.name
        plain = {
            name: flag for name, flag in reading.given().items() if name not in reading.stacking
        }
        rows = Reading(**plain).read(path, response, second=second)
        if reading.stack is not None and "item" not in rows:
            rows = reading.read(path, response, second=second)
        return _with_unticked(fit, rows)


def _for_new_rows(
    fit: "ordfit.Fit", first: Reading, file: Path, second: Reading, path: Path
) -> Reading:
    """How to read `path`, which may have columns of `file` under their old or new names."""
    from ordfit.data.files.renaming import new_names

    if not (first.rename or first.ticks):
        return second
    bare, second = (
        replace(own, rename=None, ticks=None, none_ticked=False) for own in (first, second)
    )
    changes = new_names(bare.table(file, {"": []}), first.new_names)
    names = set(second.table(path, {"": []}).columns)
    second = replace(
        second, rename=[f"{old}={new}" for old, new in changes.items() if old in names]
    )
    if {changes.get(name, name) for name in names} >= fit.form.blueprint.variables.keys():
        return second
    return replace(second, ticks=first.ticks, none_ticked=first.none_ticked)


def _with_unticked(fit: "ordfit.Fit", rows: "pd.DataFrame") -> "pd.DataFrame":
    """`rows` with "no" for each fitted option that none of them ticks, if they tick no others."""
    fitted = fit.form.blueprint.variables
    for question, options in rows.attrs.get("ticks", {}).items():
        if fitted.keys() >= set(options):
            unticked = rows[options[0]].where(rows[options[0]].isna(), "no")
            own = (name for name in fitted if name.startswith(f"{question}_") and name not in rows)
            rows = rows.assign(**{n: unticked for n in own if fitted[n].levels == ("no", "yes")})
    return rows


def give_cautions(fit: "ordfit.Fit") -> None:
    for message in fit.cautions:
        caution(message)
