"""The flags that say what to estimate, as the arguments of the library's verbs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import ordfit
from ordfit.cli.options import Flags, Values, named, split
from ordfit.errors import OrdfitError

if TYPE_CHECKING:
    import pandas as pd

    from ordfit.render.tables import Table
    from ordfit.results.estimates import Estimates

Kind = Literal[
    "comparisons", "predictions", "slopes", "means", "odds-ratios", "standardized", "coefficients"
]

_CONCLUSIONS = ("hypothesis", "adjust", "equivalence", "ranks", "hdi")
_PREFIXES = {"cumulative": "<=", "exceedance": ">"}


def _number(text: str) -> float | str:
    """`text` as a number, or else unchanged, for the library to read as a rule or a label."""
    try:
        return float(text)
    except ValueError:
        return text


def _setting(fit: "ordfit.Fit", name: str, text: str) -> object:
    variable = fit.form.blueprint.variables.get(name)
    numeric = variable is not None and variable.numeric
    values = [_number(value) if numeric else value for value in split([text]) or []]
    return values[0] if len(values) == 1 else values


@Parameter(name="*", group="Quantity", negative=())
@dataclass(frozen=True)
class Quantity(Flags):
    type: str | None = None
    """prob, cumulative, exceedance, mean, latent or quantile; for predict, also class."""
    categories: list[str] | None = None
    """A pool of categories, such as agree=4,5. Repeat the flag for more."""
    scores: Values = None
    """For the mean, a number for each category."""
    values: Values = None
    """Where to take cumulative or exceedance probabilities."""
    q: Values = None
    """Which quantiles, such as 0.25,0.5,0.75."""
    random: str | None = None
    """population (the default for effects), fitted (the default for predict) or zero."""

    def arguments(self) -> dict[str, Any]:
        given = self.given()
        for name in given.keys() & {"scores", "values", "q"}:
            given[name] = [_number(text) for text in split(given[name]) or []]
        if self.categories is not None:
            pools = (named("--categories", text, "agree=4,5") for text in self.categories)
            given["categories"] = {name: split([members]) for name, members in pools}
        return given

    def predictions(self, fit: "ordfit.Fit", rows: "pd.DataFrame | None") -> "Table":
        """One row for each row: its own columns, if it is new, and then what is predicted."""
        import pandas as pd

        from ordfit.data import label
        from ordfit.render.tables import Table

        found = pd.DataFrame(fit.predict(rows, **self.arguments()))
        if list(found.columns) not in (["class"], ["mean"], ["latent"], ["quantile"]):
            lead = "Q(" if self.type == "quantile" else f"P({_PREFIXES.get(self.type or '', '')}"
            found.columns = pd.Index([f"{lead}{label(name)})" for name in found.columns])
        if rows is None:
            rows = pd.DataFrame({"row": found.index}, found.index)
        while taken := [name for name in found.columns if name in rows.columns]:
            found = found.rename(columns={name: f"predicted {name}" for name in taken})
        title = f"Predictions of {fit.form.blueprint.response.name}"
        effects = {
            "fitted": "Known groups have their own effects; new ones are integrated over.",
            "population": "The random effects are integrated over.",
            "zero": "The random effects are 0.",
        }
        notes = (effects[self.random or "fitted"],) * bool(fit.form.model.random)
        return Table(pd.concat([rows, found], axis=1).reset_index(drop=True), title, notes)


@Parameter(name="*", group="Effects", negative=())
@dataclass(frozen=True)
class Effects(Flags):
    kind: Kind = "comparisons"
    """Average comparisons, predictions or slopes, marginal means, or coefficients."""
    variables: list[str] | None = None
    """Predictors to vary: age,group; or, repeatedly, one with a rule: age=10, age=sd, age=20,80."""
    by: list[str] | None = None
    """Columns whose subgroups are reported."""
    at: list[str] | None = None
    """Where to hold other predictors: balanced; or, repeatedly, one such as age=40 or age=mean."""
    comparison: str | None = None
    """difference, ratio, odds_ratio, superiority, win_odds or nnt."""
    pairs: str | None = None
    """Give all pairwise differences, adjusted by tukey, holm, bonferroni, fdr or none."""
    reverse_pairs: bool = False
    """Take each later row less the earlier."""
    hypothesis: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    """Test the rows b1, b2, ... or the coefficients, such as "b1 > b2". Repeat it for more."""
    adjust: str | None = None
    """Adjust the hypotheses by holm, bonferroni or fdr."""
    equivalence: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Test that each row lies between two bounds, such as -0.1,0.1."""
    ranks: bool = False
    """Rank the rows, with intervals that hold for all at once."""
    hdi: bool = False
    """Give a posterior's highest-density intervals."""
    level: float = 0.95
    """Of the intervals."""

    def _arguments(self, fit: "ordfit.Fit") -> dict[str, Any]:
        given = {
            n: value
            for n, value in self.given().items()
            if n not in ("kind", "pairs", "reverse_pairs", *_CONCLUSIONS)
        }
        if self.by is not None:
            given["by"] = split(self.by)
        if self.variables is not None:
            rules: dict[str, object] = {}
            given["variables"] = rules
            for text in self.variables:
                name, equals, rule = (piece.strip() for piece in text.partition("="))
                rules |= (
                    {name: _setting(fit, name, rule)}
                    if equals
                    else dict.fromkeys(split([text]) or [])
                )
        if self.at is not None and len(self.at) == 1 and "=" not in self.at[0]:
            given["at"] = self.at[0]
        elif self.at is not None:
            settings = (named("--at", text, "age=40") for text in self.at)
            given["at"] = {name: _setting(fit, name, text) for name, text in settings}
        return given

    def _estimate(
        self, fit: "ordfit.Fit", quantity: Quantity, rows: "pd.DataFrame | None"
    ) -> "Estimates":
        reason = f"does not apply to --kind {self.kind}."
        if self.comparison is not None and self.kind != "comparisons":
            raise OrdfitError(f"--comparison {reason}")
        if self.kind in ("odds-ratios", "standardized", "coefficients"):
            self.refuse(reason, but=("kind", "level", *_CONCLUSIONS))
            quantity.refuse(reason)
            if rows is not None:
                raise OrdfitError(f"--newdata {reason}")
            if self.kind == "coefficients":
                from ordfit.results.parameters import parameters

                return parameters(fit, self.level, None if self.hypothesis else [*fit.coef.index])
            readable = ordfit.odds_ratios if self.kind == "odds-ratios" else ordfit.standardized
            return readable(fit, level=self.level)
        verb = "marginal_means" if self.kind == "means" else f"avg_{self.kind}"
        found: Estimates = getattr(ordfit, verb)(
            fit, newdata=rows, **self._arguments(fit), **quantity.arguments()
        )
        return found if self.pairs is None else found.pairs(self.pairs, reverse=self.reverse_pairs)

    def _bounds(self) -> tuple[float, float]:
        try:
            low, high = map(float, str(self.equivalence).split(","))
        except ValueError:
            raise OrdfitError(
                f"--equivalence takes two numbers, such as -0.1,0.1, not {self.equivalence!r}."
            ) from None
        return low, high

    def estimate(
        self, fit: "ordfit.Fit", quantity: Quantity, rows: "pd.DataFrame | None"
    ) -> "Table":
        """The quantity, and then its pairs, its hypotheses, and their equivalence or ranks."""
        if self.reverse_pairs and self.pairs is None:
            raise OrdfitError("--reverse-pairs needs --pairs.")
        if self.adjust is not None and self.hypothesis is None:
            raise OrdfitError("--adjust needs --hypothesis. For pairs, write it as --pairs holm.")
        if self.ranks and self.equivalence is not None:
            raise OrdfitError("Choose one of --ranks and --equivalence.")
        found = self._estimate(fit, quantity, rows)
        if self.hypothesis is not None:
            found = found.hypothesis(self.hypothesis, adjust=self.adjust or "none")
        if self.equivalence is not None:
            found = found.equivalence(*self._bounds())
        found = found.hdi() if self.hdi else found
        return found.ranks() if self.ranks else found
