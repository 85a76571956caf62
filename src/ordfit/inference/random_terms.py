"""Models with more or fewer random effects, their likelihood ratios, and principal components."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.integration.integrators import LAPLACE, Quadrature
from ordfit.core.likelihood.model import RandomTerm
from ordfit.core.likelihood.rows import Groups
from ordfit.errors import refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.arguments import choose
from ordfit.inference.refits import Setup, settled
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.runtime.progress import progress

BOUNDARY_NOTE = "Variances are tested at their boundary, so p is from a mixture of chi-squares."
NO_CONVERGENCE = (
    "No convergence: the fit or the refit is at no verified maximum, so there is no test."
)

NO_GAIN = 1e-4
"""A likelihood-ratio statistic below this is one of a variance at zero."""


def check_random(fit: Fit, function: str) -> None:
    if not fit.form.model.random:
        raise refusal("{words} needs a model with random terms, such as (1 | id).", words=function)


def boundary_p_value(statistic: float, df: int, bounded: int) -> float:
    """For a ratio that tests `df` parameters, of which `bounded` are a covariance matrix at zero.

    Each of those counts with probability ½. That is exact for one variance and for independent
    ones, and close to the weights of a whole matrix.
    """
    if statistic < NO_GAIN:
        return 1.0
    counted = np.arange(int(df == bounded), bounded + 1)
    weights = special.comb(bounded, counted) / 2.0**bounded
    return float(weights @ special.chdtrc(df - bounded + counted, statistic))


def boundary_test(
    small: Estimate | LikelihoodFit | None, large: Estimate | LikelihoodFit | None, new: RandomTerm
) -> dict[str, Any]:
    """The test of the `new` effects that `large` has, as a table's row."""
    if not (small and large and settled(small) and settled(large)) or (
        large.loglik < small.loglik - 0.05
    ):
        return {"remark": "no convergence"}
    statistic, df = max(2 * (large.loglik - small.loglik), 0.0), large.df - small.df
    p = boundary_p_value(statistic, df, min(int(new.pattern.sum()), df))
    return {"statistic": statistic, "df": df, "p_value": p, "remark": ""}


def with_term(setup: Setup, place: int, term: RandomTerm, groups: Groups, factor: Floats) -> Setup:
    """With this random term at `place`, starting from Λ = `factor`. An empty one is left out."""

    def put(old: Iterable[Any], new: object) -> tuple[Any, ...]:
        own = list(old)
        own[place : place + 1] = [new] * bool(term.width)
        return tuple(own)

    model = setup.model
    factors = put(model.covariance_factors(setup.start), factor)
    return setup._replace(
        model=replace(model, random=put(model.random, term)),
        rows=replace(setup.rows, random=put(setup.rows.random, groups)),
        start=np.concatenate([setup.start[: model.fixed], *factors], axis=None),
    )


def _without(setup: Setup, place: int, span: slice) -> Setup:
    term, groups = setup.model.random[place], setup.rows.random[place]
    kept = np.delete(np.arange(term.width), span)
    factor = np.linalg.qr(setup.model.covariance_factors(setup.start)[place][kept].T).R.T
    fewer = RandomTerm(len(kept), term.correlated, int(term.predictors[kept].sum()))
    return with_term(setup, place, fewer, groups._replace(z=groups.z[kept]), factor)


def drop_random(fit: LikelihoodFit, terms: str | Iterable[str] | None) -> Table:
    """`of.drop1` for the random effects."""
    check_random(fit, "drop1(random=True)")
    setup = Setup.of(fit, fit.fitted_rows("drop1()"))
    if not (fit.integrator == LAPLACE or isinstance(fit.integrator, Quadrature)):
        setup = setup._replace(integrator=None)  # The smaller model takes its own accurate method.
    drops = [
        (name, place, span)
        for place, part in enumerate(fit.form.blueprint.random)
        for name, span in part.droppable.items()
    ]
    chosen, records = [drops[k] for k in choose(terms, [drop[0] for drop in drops])], []
    with progress("Refitting", len(chosen), "term") as tick:
        for name, place, span in chosen:
            found = _without(setup, place, span).fit(errors=False)
            lost = RandomTerm(span.stop - span.start, setup.model.random[place].correlated)
            records.append({"term": name} | boundary_test(found, fit, lost))
            if found is not None:
                records[-1] |= {"loglik": found.loglik, "aic": 2 * (found.df - found.loglik)}
            tick()
    columns = ["term", "statistic", "df", "p_value", "loglik", "aic", "remark"]
    frame = pd.DataFrame(records, columns=columns)
    failed = bool(frame["remark"].any())
    notes = (
        "Each row compares the fit with the model that lacks that effect and its correlations.",
        BOUNDARY_NOTE,
        f"The fit itself has log-likelihood {fit.loglik:.2f} and AIC {fit.aic:.2f}.",
        *[NO_CONVERGENCE] * failed,
    )
    title = "Likelihood-ratio tests of random effects"
    return Table(frame, title, notes, hidden=() if failed else ("remark",))


@with_vocabulary
def principal_components(fit: Fit, **unknown: object) -> Table:
    """The principal components of each grouping factor's covariance, the largest first.

    Each has its SD, its share of the factor's variance, and a loading on each effect. One with
    next to no share is a dimension in which the groups were not seen to differ.
    """
    refuse_unknown(principal_components, unknown)
    check_fit("principal_components", fit)
    check_random(fit, "principal_components()")
    parts, frames = fit.form.blueprint.random, []
    factors = fit.form.model.covariance_factors(fit.parameters)
    for group in dict.fromkeys(part.group for part in parts):
        own = [t for t, part in enumerate(parts) if part.group == group]
        axes, sds, _ = np.linalg.svd(linalg.block_diag(*(factors[t] for t in own)))
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(sds))])
        sds = np.where(sds < 1e-12 * sds[0], 0.0, sds)
        share = sds**2 / ((sds**2).sum() or np.nan)
        figures = {"group": group, "component": np.arange(1, len(sds) + 1), "sd": sds}
        figures |= {"share": share, "cumulative": share.cumsum()}
        for name, loadings in zip((n for t in own for n in parts[t].columns), axes, strict=True):
            while name in figures:
                name += "_"
            figures[name] = loadings + 0.0
        frames.append(pd.DataFrame(figures))
    note = "The last columns are loadings. Shares depend on the units and coding of the predictors."
    title = "Principal components of the random effects"
    return Table(pd.concat(frames, ignore_index=True), title, (note,))
