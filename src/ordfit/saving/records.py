"""What a file holds of each kind of fit. A change to these names takes a new format version."""

from dataclasses import replace
from typing import Any

import numpy as np

from ordfit import limits
from ordfit.core.estimation.effect_errors import EffectErrors
from ordfit.core.estimation.estimate import Diagnosis, GroupEffects
from ordfit.core.integration.integrators import (
    Integrator,
    Laplace,
    Lattice,
    Propagation,
    Quadrature,
)
from ordfit.core.integration.lattice import FINENESS
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.thresholds import STRUCTURES
from ordfit.core.small_sample.freedom import BellMcCaffrey, DesignFreedom, Satterthwaite
from ordfit.core.small_sample.spread import Spreads
from ordfit.data import Dropped
from ordfit.data.columns import read_columns
from ordfit.data.replicates import METHODS
from ordfit.errors import OrdfitError
from ordfit.formulas import Blueprint
from ordfit.formulas.codecs import (
    CODES,
    COUNT,
    FINITE,
    FLAG,
    MATRIX,
    NUMBER,
    TEXT,
    VECTOR,
    Codec,
    array,
    by_name,
    choice,
    each,
    one_of,
    optional,
    pair,
    record,
    require,
)
from ordfit.formulas.survey import SCALINGS
from ordfit.messages import Message, Segment, as_caution
from ordfit.record.base import FitRecord
from ordfit.record.form import Form
from ordfit.record.sample import Sample, columns_within_groups
from ordfit.record.variance import effect_moments
from ordfit.uncertainty import (
    Bootstrap,
    DesignBased,
    FewClusters,
    FewGroups,
    LargeSample,
    Posterior,
    Rubin,
    Unknown,
)

_FORM = record(
    Form,
    family=choice(FAMILIES),
    link=choice(LINKS),
    threshold=choice(STRUCTURES),
    blueprint=Codec(Blueprint.to_dict, Blueprint.from_dict),
    seen=CODES,
    sets=each(CODES),
)
_COVARIANCE = {"root": MATRIX, "band": optional(MATRIX), "robust": FLAG}
_STACK = array(3, "float64")
_SATTERTHWAITE = record(Satterthwaite, axes=MATRIX, noise=_STACK, gain=MATRIX)
_BELL_MCCAFFREY = record(
    BellMcCaffrey, axes=MATRIX, seen=MATRIX, shares=_STACK, pulls=_STACK, squares=_STACK
)
_SPREADS = optional(
    record(Spreads, noise=VECTOR, bias=VECTOR, slack=VECTOR, root=MATRIX, groups=VECTOR)
)


def _design_freedom(count: float) -> DesignFreedom:
    require(count >= 1, "the design has no degrees of freedom")
    return DesignFreedom(count)


_UNCERTAINTIES: dict[str, tuple[type, dict[str, Codec]]] = {
    "unknown": (Unknown, {}),
    "large_sample": (LargeSample, _COVARIANCE),
    "few_groups": (FewGroups, _COVARIANCE | {"freedom": _SATTERTHWAITE, "spreads": _SPREADS}),
    "few_clusters": (FewClusters, _COVARIANCE | {"freedom": _BELL_MCCAFFREY, "spreads": _SPREADS}),
    "design_based": (
        DesignBased,
        _COVARIANCE | {"freedom": record(_design_freedom, count=FINITE), "spreads": _SPREADS},
    ),
    "posterior": (Posterior, {"parameters": MATRIX, "effects": each(array(3, "float64"))}),
    "bootstrap": (
        Bootstrap,
        {
            "parameters": MATRIX,
            "method": choice(("parametric", "cluster")),
            "estimability": MATRIX,
            "failed": COUNT,
            "df": NUMBER,
            "widening": FINITE,
        },
    ),
}
"""Each kind's class, and what it holds beyond `flat`."""


def _any_uncertainty() -> Codec:
    kinds = _UNCERTAINTIES.items()
    return one_of(
        {
            name: (kind, record(kind, flat=MATRIX, release=optional(VECTOR), **own))
            for name, (kind, own) in kinds
        }
    )


_UNCERTAINTIES["rubin"] = (
    Rubin,
    _COVARIANCE | {"imputations": COUNT, "within": each(_any_uncertainty())},
)
_EFFECT_ERRORS = record(
    EffectErrors,
    values=VECTOR,
    rows=CODES,
    columns=CODES,
    axes=MATRIX,
    variances=VECTOR,
    shift=VECTOR,
    moves=MATRIX,
    mix=MATRIX,
)
_INTEGRATORS = {kind.name: kind for kind in (Laplace, Lattice, Propagation, Quadrature)}


def _integrator(name: str, nodes: int) -> Integrator:
    require(1 <= nodes <= limits.NODES, "the number of nodes is impossible")
    require(name != Lattice.name or nodes in FINENESS, "no such lattice")
    return _INTEGRATORS[name](nodes)


_SAMPLE = record(
    Sample,
    rows=COUNT,
    counts=VECTOR,
    dropped=record(
        Dropped, missing=COUNT, by_column=by_name(COUNT), zero_weight=COUNT, outside=COUNT
    ),
    sampling_weights=FLAG,
    robust=FLAG,
    clusters=COUNT,
    strata=COUNT,
    finite_population=FLAG,
    replicates=COUNT,
    replicate_method=optional(choice(METHODS)),
    weight_scaling=optional(choice(SCALINGS)),
    indicators=each(TEXT),
    effect_moments=each(MATRIX),
    varies_within=each(pair(TEXT, TEXT)),
)
_DIAGNOSIS = record(
    Diagnosis,
    converged=FLAG,
    iterations=COUNT,
    distance=NUMBER,
    integrator=record(_integrator, name=choice(_INTEGRATORS), nodes=COUNT),
    capped=FLAG,
    saddle=FLAG,
    separated_rows=COUNT,
    tied_cuts=each(COUNT),
    ranks=each(COUNT),
    other_optimum=optional(NUMBER),
    determinant_error=NUMBER,
)
_PRIOR = record(
    "ordfit.bayesian.priors:Prior", part=TEXT, term=TEXT, distribution=TEXT, source=TEXT
)
_RUN = record(
    "ordfit.bayesian.checks:Run",
    chains=COUNT,
    draws=COUNT,
    warmup=COUNT,
    seed=COUNT,
    target_accept=FINITE,
    diverging=array(2, "bool"),
    saturated=array(2, "bool"),
    energy=MATRIX,
    r_hat=VECTOR,
    ess_bulk=VECTOR,
    ess_tail=VECTOR,
)
_MESSAGE = record(
    Message.from_segments,
    code=TEXT,
    segments=each(record(Segment, python=TEXT, shell=TEXT, field=TEXT)),
)
_CAUTION = Codec(lambda text: _MESSAGE.dump(as_caution(text)), _MESSAGE.load)
_SHARED = {
    "form": _FORM,
    "parameters": Codec(np.ndarray.tolist, lambda values: np.array(each(FINITE).load(values))),
    "estimability": VECTOR,
    "uncertainty": _any_uncertainty(),
    "effect_errors": optional(_EFFECT_ERRORS),
    "effects": each(record(GroupEffects, estimate=MATRIX, std_error=MATRIX)),
    "sample": _SAMPLE,
    "firth": FLAG,
    "small_sample": FLAG,
    "cautions": each(_CAUTION),
}
_MAXIMUM = {"loglik": NUMBER, "df": COUNT, "diagnosis": _DIAGNOSIS}
_MEMBER = record("ordfit.fitting.maximum:LikelihoodFit", **_SHARED, **_MAXIMUM)

KINDS: dict[str, tuple[str, dict[str, Codec]]] = {
    "likelihood": ("ordfit.fitting.maximum:LikelihoodFit", _MAXIMUM),
    "bootstrap": ("ordfit.inference.bootstrapping:BootstrapFit", _MAXIMUM),
    "pooled": ("ordfit.inference.pooling:PooledFit", {"members": each(_MEMBER)}),
    "bayes": (
        "ordfit.bayesian.record:BayesFit",
        {"priors": each(_PRIOR), "run": _RUN, "prior_only": FLAG},
    ),
    "specified": ("ordfit.fitting.specification:SpecifiedFit", {}),
}
"""Each kind's class, and what it holds beyond the shared fields."""


def kind_of(fit: FitRecord) -> str:
    for kind, (place, _) in KINDS.items():
        if place == f"{type(fit).__module__}:{type(fit).__qualname__}":
            return kind
    raise OrdfitError(f"Only ordfit's own fits can be saved, not a {type(fit).__name__}.")


def _codec(kind: str) -> Codec:
    place, own = KINDS[kind]
    return record(place, **_SHARED, **own)


def described_sample(fit: FitRecord) -> Sample:
    """The fit's sample, with what must be taken from the rows before they are left out."""
    if fit.design is None:
        return fit.sample
    frame = fit.stacked.fitted_design("Saving").frame
    numeric = [name for name, variable in fit.form.blueprint.variables.items() if variable.numeric]
    columns = {n: c.numbers() for n, c in read_columns(frame, numeric).items()}
    facts: dict[str, Any] = {
        "indicators": tuple(
            name
            for name, x in columns.items()
            if (x.min(), x.max()) == (0, 1) and (x == x.round()).all()
        ),
        "effect_moments": tuple(effect_moments(fit)),
        "varies_within": columns_within_groups(fit.design),
    }
    return replace(fit.sample, **facts)


def dump_fit(fit: FitRecord) -> dict[str, Any]:
    kind = kind_of(fit)
    return {"kind": kind, **_codec(kind).dump(fit)}


def load_fit(stored: Any) -> Any:
    require(isinstance(stored, dict), "not a model")
    return _codec(choice(list(KINDS)).load(stored.pop("kind", None))).load(stored)
