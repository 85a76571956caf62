"""The priors of a model: the defaults, brms's and the user's, as numbers and in words.

Default priors are set on the whitened parameters, so that neither the units nor the origin of a
predictor matters. All others are on the parameters as they are reported.
"""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.bayesian.distributions import Distribution
from ordfit.bayesian.naming import PriorRequest
from ordfit.core.estimation.whitening import Basis, Whitening, find_whitening
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.sampling.priors import Law, Priors
from ordfit.core.sampling.shares import find_shares
from ordfit.errors import OrdfitError
from ordfit.record.reported import Label

WIDTH = 2.5
"""The scale of the default priors under the logit link. Other links follow their latent SD."""

SCALE_WIDTH = 0.5
"""The default SD of a change in log-scale over one SD of a predictor, and the scale of the prior on
how far log-scales differ between groups."""

_BRMS = Distribution("student_t", (3.0, 0.0, 2.5))
_DIRICHLET = Distribution("dirichlet", (1.0,))


@dataclass(frozen=True)
class Prior:
    """One parameter's prior, in words."""

    part: str
    term: str
    distribution: str
    source: str
    """"default", "brms" or "given"."""


class Anchor(NamedTuple):
    """The cut that takes the default prior of a structured threshold."""

    cut: int
    label: str


class Placement(NamedTuple):
    """How the priors of the thresholds are laid."""

    anchors: dict[int, Anchor]
    """For the default priors, by threshold parameter."""
    centre: Floats
    """For brms's priors: the values of the location columns."""
    threshold_prior_factor: float
    """For the default priors: a factor on their width."""


class Chosen(NamedTuple):
    whitening: Whitening
    """The coordinates that `numbers` refers to."""
    numbers: Priors
    described: tuple[Prior, ...]


def _width(model: Model) -> float:
    logistic = math.pi**2 / 3
    return WIDTH * math.sqrt((model.link.fixed_variance or logistic) / logistic)


def _narrowing(columns: Floats, weights: Floats) -> Floats:
    """Twice a two-valued column's SD over its step, so that a rare level gets no wider a prior."""
    lowest = columns == columns.min(axis=1, keepdims=True)
    highest = columns == columns.max(axis=1, keepdims=True)
    share = lowest @ weights / weights.sum()
    two_valued = (lowest != highest).all(axis=1)
    return np.sqrt(np.where(two_valued, 4 * share * (1 - share), 1.0))


def _default_widths(model: Model, rows: Rows) -> Floats:
    """The scale of each whitened fixed parameter's default prior."""
    each, width = model.thresholds.size, _width(model)
    widths: Floats = np.r_[
        np.full(each, width),
        width * _narrowing(rows.nominal, rows.weights).repeat(each),
        width * _narrowing(rows.location, rows.weights),
        SCALE_WIDTH * _narrowing(rows.scale, rows.weights),
    ]
    return widths


def _anchored(model: Model, anchors: dict[int, Anchor]) -> Floats:
    """The values that the default priors are about, as functions of the whitened parameters."""
    matrix, each = np.eye(model.fixed), model.thresholds.size
    for j, anchor in anchors.items():
        for first in range(0, model.blocks["nominal"].stop, each):
            matrix[first + j, first : first + each] = model.thresholds.basis[:, anchor.cut]
    return matrix


def _fixed_priors(
    whitening: Whitening, rows: Rows, labels: list[Label], request: PriorRequest, place: Placement
) -> tuple[Floats, list[Law], list[Distribution]]:
    """The functions that the laws are about, the laws, and each parameter's own distribution."""
    model = whitening.model
    to_user = whitening.push_forward(np.zeros(model.size), np.eye(model.size, model.fixed))
    anchors = place.anchors
    anchored = _anchored(model, anchors)
    to_user = to_user[: model.fixed]
    if anchors:
        to_user[:] = np.linalg.solve(anchored.T, to_user.T).T
    each, widths = model.thresholds.size, _default_widths(model, rows)
    widths[:each] *= place.threshold_prior_factor
    shift = anchored[:each, :each] @ model.thresholds.shift
    centring = place.centre @ to_user[model.blocks["location"]]
    for effect in model.monotonic:
        steps = model.steps_of(effect)
        to_user[steps[0]] = to_user[steps].sum(axis=0) / effect.span
    functions, laws, shown, joint = to_user.copy(), [], [], []
    offset = 0.0 if rows.offset is None else np.average(rows.offset, weights=rows.weights)
    for j, label in enumerate(labels):
        threshold, own = label.part == "threshold", request.given.get(label)
        if label.part == "share":  # The sampler's coordinates give the shares their prior.
            laws.append(Law())
            shown.append(_DIRICHLET)
            continue
        if own is None and request.preset == "brms":
            own = (
                _BRMS if threshold and not label.term.endswith("spacing") else Distribution("flat")
            )
            functions[j] -= model.thresholds.shift[j] * centring if threshold else 0.0
        if own is not None:
            law = own.law._replace(stretched=label.part != "scale")
        elif threshold:
            unit = whitening.unit
            own = Distribution("student_t", (3.0, 0.0 + offset * shift[j], widths[j] * unit))
            functions[j], law = np.eye(1, model.fixed, j), own.law.divided(unit)
        else:
            own = Distribution("normal", (0.0, float(np.linalg.norm(to_user[j] * widths))))
            law = Law(scale=1.0)
            joint.append(j)
        laws.append(law)
        shown.append(own)
    # The slopes that are left to the default keep their joint normal distribution.
    functions[joint] = np.linalg.qr((to_user[joint] * widths).T)[0].T / widths
    return functions @ anchored if anchors else functions, laws, shown


def _term_priors(
    whitening: Whitening, number: int, rows: Rows, labels: list[Label], request: PriorRequest
) -> tuple[Basis, list[Law], float, list[Distribution]]:
    """One random term's basis, its SDs' laws, its η, and each label's distribution."""
    model, basis = whitening.model, whitening.random[number]
    z, weights = rows.random[number].z, rows.weights
    brms, sds, pairs = request.preset == "brms", labels[: len(z)], labels[len(z) :]
    if brms or any(label in request.given for label in labels):
        spread = np.sqrt(z**2 @ weights / weights.sum())
        basis = basis._replace(matrix=np.diag(1 / np.where(spread > 0, spread, 1.0)))
    laws, shown = [], []
    shifts = (model.random[number].predictors == LOCATION).tolist()
    for label, unit, shifting in zip(sds, basis.matrix.diagonal().tolist(), shifts, strict=True):
        own = request.given.get(label, _BRMS if brms else None)
        unit, width = (unit * whitening.unit, _width(model)) if shifting else (unit, SCALE_WIDTH)
        shown.append(own or Distribution("student_t", (3.0, 0.0, width * unit)))
        laws.append(shown[-1].law.divided(unit)._replace(stretched=shifting and own is not None))
    named = {request.given[label] for label in pairs if label in request.given}
    if named and (len(named) > 1 or any(label not in request.given for label in pairs)):
        raise OrdfitError(
            f"{pairs[0].unique} and the other correlations of its term share one LKJ prior. "
            "Give them all the same, as with {'corr': 'lkj(2)'}."
        )
    lkj = named.pop() if named else Distribution("lkj", (1.0 if brms else 2.0,))
    return basis, laws, lkj.arguments[0], shown + [lkj] * len(pairs)


def choose_priors(
    model: Model, rows: Rows, labels: list[Label], request: PriorRequest, place: Placement
) -> Chosen:
    """The priors for rows on the user's scale. Their answers enter only through `place`.

    `labels` go with the parameters, and so do the priors in words.
    """
    if request.preset != "default" or any(label.part == "threshold" for label in request.given):
        place = place._replace(anchors={})
    whitening, fixed = find_whitening(model, rows), model.fixed
    functions, laws, shown = _fixed_priors(whitening, rows, labels[:fixed], request, place)
    sizes = (int(term.pattern.sum()) for term in model.random)
    spans, bases, etas = pairwise(accumulate(sizes, initial=fixed)), [], []
    for number, span in enumerate(spans):
        basis, own_laws, eta, own_shown = _term_priors(
            whitening, number, rows, labels[slice(*span)], request
        )
        bases.append(basis)
        etas.append(eta)
        laws, shown = laws + own_laws, shown + own_shown
    stretch = np.zeros(fixed)
    stretch[model.blocks["scale"]] = whitening.scale.matrix @ whitening.scale.mean
    texts = [
        f"{own} on {place.anchors[j].label}" if j in place.anchors else str(own)
        for j, own in enumerate(shown)
    ]
    described = tuple(
        Prior(*label, text, "given" if label in request.given else request.preset)
        for label, text in zip(labels, texts, strict=True)
    )
    table = np.array(laws, dtype=float).reshape(-1, len(Law._fields))
    shares = find_shares(
        model, whitening.push_forward(np.zeros(model.size), np.eye(model.size, fixed))
    )
    numbers = Priors(functions, table, stretch, np.array(etas, dtype=float), shares)
    return Chosen(replace(whitening, random=tuple(bases)), numbers, described)


def in_order_of(labels: list[Label], described: tuple[Prior, ...]) -> tuple[Prior, ...]:
    """One prior for each row of `tidy()`. The first share of an effect has no parameter's own."""
    found = {Label(prior.part, prior.term): prior for prior in described}
    return tuple(
        Prior(*label, str(_DIRICHLET), "default") if label.part == "share" else found[label]
        for label in labels
    )
