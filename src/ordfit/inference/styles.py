"""Response styles: whether groups differ in how widely they use the scale."""

from collections.abc import Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import special

from ordfit.core.estimation.problem import prepare
from ordfit.core.integration.integrators import LAPLACE
from ordfit.errors import OrdfitError, listing, refuse_unknown
from ordfit.fitting.api import fit_design
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.fitting.refusals import check_identified
from ordfit.formulas import Design, Part
from ordfit.formulas.blueprint import GroupColumns
from ordfit.inference.arguments import choose
from ordfit.inference.imputed import RATIO_NOTE, common_loglik, each_likelihood, pooled_ratio
from ordfit.inference.random_terms import NO_GAIN, boundary_p_value
from ordfit.inference.refits import Setup, settled
from ordfit.messages import Message
from ordfit.record.form import Form
from ordfit.record.naming import with_vocabulary
from ordfit.record.sample import weighted_rows
from ordfit.render.tables import Table
from ordfit.runtime.progress import progress

_FIRST_SD = 0.3
_REMARKS = {
    "not identified": "this design cannot tell the groups' spreads from the rest of the model",
    "no convergence": "the fit or the refit is at no verified maximum, so there is no test",
}
_refits: WeakKeyDictionary[LikelihoodFit, dict[tuple[int, ...], LikelihoodFit]] = (
    WeakKeyDictionary()
)
"""Each living fit's refits with random scales, which several checks need."""


def unstyled_groups(fit: Fit) -> dict[str, int]:
    """The grouping factors with no random intercept in the scale, each with one of its terms."""
    parts = fit.form.blueprint.random
    styled = {frozenset(part.grouping) for part in parts if part.scale_intercept}
    return {p.group: t for t, p in enumerate(parts) if frozenset(p.grouping) not in styled}


def _widened(fit: LikelihoodFit, terms: Iterable[int]) -> tuple[Design, Form]:
    """With `(1 | group)` added to the scale, for the group of each of these random terms."""
    design = fit.fitted_design("A refit with a random scale")
    parts, columns = list(design.blueprint.random), list(design.matrices.random)
    for t in terms:
        bare = replace(parts[t], intercept=False, slopes=Part(), correlated=True, tag=None)
        parts.append(replace(bare, scale_intercept=True, scale_slopes=Part()))
        columns.append(GroupColumns(columns[t].codes, np.ones((1, len(design.y)))))
    blueprint = replace(design.blueprint, random=tuple(parts))
    matrices = replace(design.matrices, random=tuple(columns))
    design = replace(design, blueprint=blueprint, matrices=matrices)
    return design, replace(fit.form, blueprint=blueprint)


def _identified(fit: LikelihoodFit, terms: Iterable[int]) -> bool:
    design, form = _widened(fit, terms)
    try:
        rows = form.rows(design.matrices, design.y, design.weights)
        check_identified(form, prepare(form.model, rows))
    except OrdfitError:
        return False
    return True


def _refitted(fit: LikelihoodFit, terms: list[int]) -> LikelihoodFit:
    known = _refits.setdefault(fit, {})
    if (key := tuple(terms)) not in known:
        start = np.append(fit.parameters, np.full(len(terms), _FIRST_SD))
        integrator = LAPLACE if fit.integrator == LAPLACE else None
        known[key] = fit_design(
            *_widened(fit, terms), integrator=integrator, start=start, small_sample=fit.small_sample
        )
    return known[key]


def with_styles(fit: LikelihoodFit) -> tuple[LikelihoodFit, list[str]]:
    """The fit with a random scale for each grouping factor that shows one, and notes on that.

    Spreads that differ between groups would pass for the effect of whatever else does.
    """
    groups: dict[str, int] = {}
    for name, term in unstyled_groups(fit).items():
        if _identified(fit, [*groups.values(), term]):
            groups[name] = term
    while groups and settled(fit):
        wider = _refitted(fit, list(groups.values()))
        if not settled(wider):
            return fit, [
                f"A model in which the spread differs by {listing(groups)} did not converge. If it "
                "does differ, these p-values are too small."
            ]
        sds = wider.parameters[-len(groups) :]
        if sds.all():
            return wider, [
                f"The models in these tests let the spread differ by {listing(groups)}, so that "
                "response styles cannot pass for a term's effect."
            ]
        groups = {name: t for (name, t), sd in zip(groups.items(), sds, strict=True) if sd}
    return fit, []


def each_with_styles(fits: list[LikelihoodFit]) -> tuple[list[LikelihoodFit], list[str]]:
    """The same for each imputation's fit. All get the random scales that any of them shows."""
    found, groups = [with_styles(fit) for fit in fits], unstyled_groups(fits[0])
    plain = set(groups).intersection(*(unstyled_groups(wider) for wider, _ in found))
    terms = [term for name, term in groups.items() if name not in plain]
    widened = [
        wider if set(unstyled_groups(wider)) == plain else _refitted(fit, terms)
        for fit, (wider, _) in zip(fits, found, strict=True)
    ]
    return widened, list(dict.fromkeys(note for _, notes in found for note in notes))


def _test(fit: LikelihoodFit, term: int) -> dict[str, object]:
    if not _identified(fit, [term]):
        return {"remark": "not identified"}
    wider, own = _refitted(fit, [term]), Setup.of(fit, fit.fitted_rows("style_test()"))
    same = wider.integrator == fit.integrator
    null = fit if same else own._replace(integrator=wider.integrator).fit(errors=False)
    if null is None or not (settled(null) and settled(wider)) or wider.loglik < null.loglik - 0.01:
        return {"remark": "no convergence"}
    sd = abs(wider.parameters[-1])
    statistic = max(2 * (wider.loglik - null.loglik), 0.0) if sd else 0.0
    p = boundary_p_value(statistic, 1, 1)
    figures = {"estimate": sd, "statistic": statistic, "df": 1, "p_value": p}
    return figures | {"loglik": wider.loglik, "aic": wider.aic, "remark": ""}


def _pooled_test(fits: list[LikelihoodFit], term: int) -> dict[str, object]:
    tests = pd.DataFrame([_test(fit, term) for fit in fits])
    if remark := max(tests["remark"]):
        return {"remark": remark}
    narrow = [Setup.of(fit, fit.fitted_rows("style_test()")) for fit in fits]
    first, widened = _refitted(fits[0], [term]), [_widened(fit, [term]) for fit in fits]
    wide = [Setup.of(first, weighted_rows(form, design)) for design, form in widened]
    null = common_loglik([setup._replace(integrator=first.integrator) for setup in narrow])
    tests = tests.assign(p_value=special.chdtrc(1, tests["statistic"]), df_error=np.inf)
    found = pooled_ratio(tests, np.maximum(2 * (common_loglik(wide) - null), 0.0))
    if "statistic" not in found:
        return {"remark": "no convergence"}
    p = found["p_value"] / 2 if found["statistic"] > NO_GAIN else 1.0
    return found | {"estimate": tests["estimate"].mean(), "p_value": p, "remark": ""}


@with_vocabulary
def style_test(fit: Fit, groups: str | Iterable[str] | None = None, **unknown: object) -> Table:
    """Test, for each grouping factor, that its groups all use the scale equally widely.

    Each row adds `(1 | group)` to the scale. `estimate` is the SD of the groups' log scales.
    """
    refuse_unknown(style_test, unknown)
    fits = each_likelihood(fit, "style_test()")
    if not fit.form.model.random:
        raise OrdfitError(
            "style_test() needs a model with random terms, such as (1 | person). To compare the "
            "spreads of a predictor's levels, use of.scale_test."
        )
    terms, records, pooled = unstyled_groups(fit), [], len(fits) > 1
    chosen = [list(terms)[place] for place in choose(groups, list(terms))]
    with progress("Refitting", len(chosen), "factor") as tick:
        for name in chosen:
            found = _pooled_test(fits, terms[name]) if pooled else _test(fits[0], terms[name])
            records.append({"term": name} | found)
            tick()
    figures = [
        "estimate",
        "statistic",
        "df",
        "p_value",
        *(["df_error"] if pooled else ["loglik", "aic"]),
    ]
    frame = pd.DataFrame(records, columns=["term", *figures, "remark"])
    notes = [
        Message(
            "Each row lets the latent spread differ between one factor's groups; estimate is the "
            "SD of its logarithm. A small p-value speaks for adding (1 | group) to {scale=}."
        ),
        "A variance is tested at its boundary, so the p-value is half that of a chi-square.",
        *[RATIO_NOTE.format(len(fits))] * pooled,
    ]
    remarks = [f"{k.capitalize()}: {v}." for k, v in _REMARKS.items() if k in set(frame["remark"])]
    return Table(
        frame,
        "Likelihood-ratio tests of response styles",
        (*notes, *remarks) if records else ("Every grouping factor already has a random scale.",),
        headings={"term": "group"},
        hidden=() if remarks else ("remark",),
    )
