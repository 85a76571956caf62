"""Where a command's model comes from: a file and a formula, or a saved fit."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import ordfit
from ordfit.cli.interrupts import cleaning_up
from ordfit.cli.options import Modelling, Reading, Sampling, split
from ordfit.cli.output import check_targets
from ordfit.errors import OrdfitError, OrdfitWarning, caution

if TYPE_CHECKING:
    import pandas as pd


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

    def _fit(self, file: Path, formula: str) -> "ordfit.Fit":
        from ordfit.formulas import parse_formula

        if "~" not in formula:
            raise OrdfitError(
                f'{formula!r} is no formula. Write one in quotes, like "rating ~ temp", or give '
                "new rows with --newdata."
            )
        if not self.sampling.bayes:
            self.sampling.refuse("goes with --bayes.")
        response = parse_formula(formula).response or "response"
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

    def new_rows(self, fit: "ordfit.Fit", path: Path, file: Path | None) -> "pd.DataFrame":
        """The rows in `path`. Flags about a format belong to `file`, if that is another kind."""
        reading = self.reading
        second = file is not None and path != file
        if file is not None and second:
            alike = path.suffix.lower() == file.suffix.lower()
            own = Reading(reading.na, reading.keep, **reading.stacking)
            reading = replace(reading, sheet=None) if alike else own
        response = fit.form.blueprint.response.name
        plain = {
            name: flag for name, flag in reading.given().items() if name not in reading.stacking
        }
        rows = Reading(**plain).read(path, response, second=second)
        if reading.stack is None or "item" in rows:
            return rows
        return reading.read(path, response, second=second)


def give_cautions(fit: "ordfit.Fit") -> None:
    for message in fit.cautions:
        caution(message)
