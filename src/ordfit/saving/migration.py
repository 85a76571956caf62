"""Brings a file of format version 1 to the present format."""

from dataclasses import replace
from typing import Any

import numpy as np

from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare
from ordfit.formulas.codecs import MATRIX, VECTOR, Damaged
from ordfit.saving.records import kind_of

_NO_SAMPLE = {
    "counts": VECTOR.dump(np.zeros(0)),
    "dropped": {"missing": 0, "by_column": {}, "zero_weight": 0},
    **dict.fromkeys(("rows", "clusters", "strata"), 0),
    **dict.fromkeys(("sampling_weights", "robust"), False),
    **{name: [] for name in ("indicators", "effect_moments")},
}
_NO_DESIGN = {
    "finite_population": False,
    "replicates": 0,
    **dict.fromkeys(("replicate_method", "weight_scaling")),
}


def _survey(sample: Any) -> dict[str, Any] | None:
    """In version 1 a survey's design is that of its fitted rows."""
    if not (sample["sampling_weights"] or sample["strata"]):
        return None
    absent = VECTOR.dump(np.zeros(min(max(sample["strata"], 1), 10**7)))
    return {"absent": absent} | dict.fromkeys(
        ("fpc", "replicates", "group_weights", "weight_scaling")
    )


def _uncertainty(fit: Any) -> dict[str, Any]:
    """In version 1 it is null, a covariance or draws, and the fit holds the rest."""
    known, nothing_flat = fit["uncertainty"], {"flat": MATRIX.dump(np.empty((0, 0)))}
    if known is None:
        return {"unknown": nothing_flat}
    if "covariance" in known:
        covariance = known["covariance"] | {"robust": fit["sample"]["robust"]}
        if "imputations" in fit:
            return {"rubin": covariance | {"imputations": fit.pop("imputations"), "within": []}}
        return {"large_sample": covariance}
    draws = known["draws"]
    if (source := draws.pop("source")) == "posterior":
        return {"posterior": draws | nothing_flat}
    lost, estimability = VECTOR.load(fit["estimability"]) != 0, MATRIX.load(fit.pop("draw_limits"))
    estimability[:, lost] = 0.0
    bootstrap = {
        # Version 1 has no flat directions here. Whatever moves with such a parameter is left blank.
        "flat": MATRIX.dump(1.0 * (np.arange(len(lost))[:, None] == np.flatnonzero(lost))),
        "parameters": draws["parameters"],
        "method": source.removesuffix(" bootstrap"),
        "estimability": MATRIX.dump(estimability),
        "failed": fit.pop("failed"),
        "df": "inf",
        "widening": 1.0,
    }
    return {"bootstrap": bootstrap}


def from_version_1(content: Any) -> Any:
    """The content as the present version would hold it."""
    try:
        fit = content["fit"]
        fit["estimability"] = fit.pop("limits")
        fit["sample"] = (fit["sample"] or _NO_SAMPLE) | _NO_DESIGN | {"varies_within": []}
        fit["sample"]["dropped"] = fit["sample"]["dropped"] | {"outside": 0}
        if content["rows"] is not None:
            content["rows"]["survey"] = _survey(fit["sample"])
        blueprint = fit["form"]["blueprint"]
        blueprint["scale_offsets"] = []
        blueprint["thresholds_by"] = None
        for term in blueprint["random"]:
            term |= {"scale_intercept": False, "scale_slopes": [], "tag": None}
        fit["uncertainty"] = {k: own | {"release": None} for k, own in _uncertainty(fit).items()}
        fit.setdefault("firth", False)
        fit["form"]["sets"] = []
        fit |= {"effect_errors": None} | ({"members": []} if fit["kind"] == "pooled" else {})
        fit["small_sample"] = fit["kind"] in ("specified", "bayes")
        # A text does not say what it quotes. One saved without rows names none, and no cluster.
        field = "saved_text" if content["rows"] is None else "text"
        fit["cautions"] = [
            {"code": "", "segments": [{"python": text, "shell": text, "field": field}]}
            for text in fit["cautions"]
        ]
        if "diagnosis" in fit:
            fit["diagnosis"]["determinant_error"] = 0.0
            del fit["diagnosis"]["laplace_error"]
            nodes = fit["diagnosis"].pop("nodes")
            name = "laplace" if nodes == 1 else "quadrature"
            fit["diagnosis"]["integrator"] = {"name": name, "nodes": nodes}
    except (AttributeError, LookupError, TypeError):
        raise Damaged("it does not have the fields of version 1") from None
    return content


def with_flat_directions(fit: Any) -> Any:
    """A bootstrap from version 1, with the flat directions that a refit to its rows shows."""
    if kind_of(fit) != "bootstrap" or fit.design is None or not fit.estimability.any():
        return fit
    problem = prepare(fit.form.model, fit.fitted_rows("Loading"))
    found = estimate(problem, integrator=fit.integrator, start=fit.parameters, firth=fit.firth)
    if found.covariance is None:
        return fit
    return replace(fit, uncertainty=replace(fit.uncertainty, flat=found.covariance.flat))
