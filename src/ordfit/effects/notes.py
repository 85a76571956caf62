"""The words under a result: what was estimated, and how everything else was held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordfit.arrays import Floats, Ints
from ordfit.data import label
from ordfit.data.labels import brief
from ordfit.effects.cases import Observed
from ordfit.effects.grid import HELD
from ordfit.effects.predictors import Setting
from ordfit.errors import listing
from ordfit.fitting.fit import Fit
from ordfit.prediction.readout import Readout
from ordfit.record.direction import direction
from ordfit.uncertainty import Uncertainty

_NOUNS = {
    "prob": "probability",
    "cumulative": "cumulative probability",
    "exceedance": "exceedance probability",
    "mean": "expected score",
    "latent": "latent mean",
    "quantile": "quantile",
}
_MOST = 30


@dataclass(frozen=True)
class Wording:
    """How a verb names its result."""

    kind: str
    averaged: bool
    pattern: str = "{}"
    """The quantity, around the name of what is predicted."""
    meaning: str = ""
    single: bool = False
    """Whether all the categories give one number together."""
    heading: str = ""

    def quantity(self, readout: Readout) -> str:
        return self.pattern.format(_NOUNS[readout.type]).capitalize()

    def title(self, readout: Readout) -> str:
        start = self.heading or ("Average" if self.averaged else "Predicted")
        return f"{start} {self.quantity(readout).lower()}: {readout.form.blueprint.response.name}"


def category_name(readout: Readout) -> str:
    """What a tail probability's categories stand for, such as "rating at or below"."""
    response = readout.form.blueprint.response
    way = direction(response)
    sides = {"cumulative": f"at or {way.before}", "exceedance": way.after}
    return f"{response.name} {sides[readout.type]}" if readout.type in sides else ""


def meaning(readout: Readout, thresholds: pd.Series | None) -> str:
    response = readout.form.blueprint.response
    way, ends = direction(response), f"from {response.labels[0]} to {response.labels[-1]}"
    if readout.type == "latent":
        own = f" of the row's {readout.form.blueprint.thresholds_by}" * bool(readout.form.sets)
        start = f"The latent mean is the linear predictor less the mean threshold{own}."
        start += f" It rises with {way.categories}." * (not way.rising)
        if thresholds is None:
            return start
        cuts = listing((f"{cut:z.2f} ({name})" for name, cut in thresholds.items()), most=_MOST)
        return f"{start} On that scale the thresholds are {cuts}."
    if readout.type == "mean" and readout.scores is not None and not readout.form.model.continuous:
        scores = listing(map(brief, readout.scores[0]), most=_MOST)
        values = response.levels[readout.form.seen]
        if response.numeric and np.array_equal(readout.scores[0], values):
            return "The categories score their own values."
        return f"The categories score {scores}{'' if way.rising else f', {ends}'}."
    if readout.type == "quantile" and way.falling:
        return "Quantiles are counted from the highest value down, in the model's order."
    if tail := category_name(readout):
        order = "" if way.rising or way.falling else f", in the order {ends}"
        return f"Probabilities are those of {tail} each category{order}."
    return ""


def averaging(observed: Observed, fitted: bool, by: Sequence[str], averaged: bool) -> str:
    left = f"{observed.dropped:,} incomplete rows are left out." if observed.dropped else ""
    if not averaged:
        return left
    rows = f"the {len(observed.frame):,} {'fitted rows' if fitted else 'rows of newdata'}"
    weighted = (
        ", with their weights" if observed.weights is not None else "" if fitted else ", unweighted"
    )
    within = f", each subgroup of {listing(by)} over its own" if by else ""
    return f"Averaged over {rows}{weighted}{within}. {left}".strip()


def adjustment(
    observed: Observed,
    free: list[str],
    settings: Mapping[str, Setting],
    local: list[str],
    fitted: bool,
) -> str:
    held = {
        name: f"{name} at {brief(value) if rule == 'mean' else label(value)} ({rule})"
        for name, (value, rule) in observed.frame.attrs.get(HELD, {}).items()
        if name in free and (observed.frame[name] == value).all()
    }
    parts = [setting.words for setting in settings.values()] + list(held.values())
    if local:
        parts.append(f"{listing(local, _MOST)} at each subgroup's own mean")
    if rest := [name for name in free if name not in held and name not in local]:
        parts.append(f"{listing(rest, _MOST)} as {'observed' if fitted else 'given'}")
    return f"Predictors: {'; '.join(parts)}." if parts else ""


def random_effects(fit: Fit, random: str, codes: Sequence[Ints]) -> str:
    parts = fit.form.blueprint.random
    if not parts:
        return ""
    if random == "zero":
        groups = listing(dict.fromkeys(part.group for part in parts))
        return f"The random effects of {groups} are 0: a typical group, not the population."
    terms = [(part.group, own) for part, own in zip(parts, codes, strict=True)]
    known = listing(dict.fromkeys(group for group, own in terms if own.max() >= 0))
    new = listing(dict.fromkeys(group for group, own in terms if own.min() < 0))
    if not known:
        return f"Population values: the random effects of {new} are integrated over."
    alone = fit.design is None and not (
        fit.effect_errors
        or fit.imputed
        or fit.uncertainty.with_derivatives(fit.parameters).draw_count
    )
    fixed = ", whose errors this saved model knows only one by one" * alone
    rest = f" New groups of {new} are integrated over." if new else ""
    return f"Known groups of {known} have their own effects{fixed}.{rest}"


def imputations(fit: Fit, fitted: bool) -> str:
    if not (fitted and fit.imputed and fit.design):
        return ""
    return f"Each of {len(fit.imputed)} imputations has its own rows; Rubin's rules combine them."


def lost(uncertainty: Uncertainty, figures: Mapping[str, Floats]) -> str:
    count = int(np.isnan(figures["estimate"]).sum()) if uncertainty.flat.size else 0
    if not count:
        return ""
    return (
        f"{count:,} of {len(figures['estimate']):,} values cannot be estimated and are NaN: they "
        "depend on coefficients that aliased columns or separation leave undetermined."
    )


def intervals(fit: Fit, level: float) -> str:
    doubt = " Some coefficients have no finite estimate: see the fit's cautions."
    return fit.uncertainty.interval_note(level) + doubt * bool(fit.estimability.any())
