"""Fits of a model again: with other columns, on other rows, or to new answers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.estimate import Estimate, estimate
from ordfit.core.estimation.problem import prepare
from ordfit.core.estimation.sandwich import Units
from ordfit.core.integration.integrators import Integrator
from ordfit.core.likelihood.cuts import linear_predictor, log_scale
from ordfit.core.likelihood.model import Model, Monotonic
from ordfit.core.likelihood.rows import Groups, Rows, enclosing
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.formulas import Blueprint, Design, Part, Term
from ordfit.formulas.components import Component
from ordfit.record.sample import adjustable, sampling_units

PARTS = ("location", "nominal", "scale")

_SETTLED = 0.05
"""A refit serves if it is within this many standard errors of its optimum."""
_TIE = 1e-3
"""Of two log-likelihoods this close, the one that was verified is taken."""


def term_name(part: str, term: Term | str) -> str:
    """`age` in the location, and `scale(age)` or `nominal(age)` elsewhere."""
    return str(term) if part == "location" else f"{part}({term})"


def components(blueprint: Blueprint) -> dict[str, Component]:
    """What the fixed terms multiply, with the fitted levels and transforms."""
    parts = (blueprint.location, blueprint.nominal, blueprint.scale)
    return {piece.text: piece for part in parts for piece in part.components}


def columns_of(design: Design, part: Part) -> Floats:
    """(columns, rows): other terms in the model's components, on the fitted rows."""
    alone = replace(design.blueprint, location=part, scale=Part(), nominal=Part(), random=())
    return alone.encode(design.frame, groups=False).location


def units_of(fit: Fit, rows: Rows) -> Units | None:
    """The sample's independent units, if the fit's errors are robust."""
    return sampling_units(fit.fitted_design("A refit"), rows, fit.sample.robust)


def settled(found: Estimate | LikelihoodFit) -> bool:
    """Whether the log-likelihood is at its supremum, even if that lies at infinity."""
    diagnosis = found.diagnosis
    return (
        bool(np.isfinite(found.loglik) and diagnosis.distance < _SETTLED) and not diagnosis.saddle
    )


class Setup(NamedTuple):
    """All that a refit needs."""

    model: Model
    rows: Rows
    start: Floats
    integrator: Integrator | None
    firth: bool = False
    small_sample: bool = False

    @classmethod
    def of(cls, fit: Fit, rows: Rows) -> "Setup":
        return cls(fit.form.model, rows, fit.parameters, fit.integrator, fit.firth)

    def adjusted_as(self, fit: Fit) -> "Setup":
        """With small-sample errors, if the fit's kind of model and sample would get them."""
        return self._replace(small_sample=fit.small_sample and adjustable(self.model, fit.sample))

    def _search(self, start: Floats | None, errors: bool, units: Units | None) -> Estimate | None:
        try:
            return estimate(
                prepare(self.model, self.rows),
                integrator=self.integrator,
                start=start,
                firth=self.firth,
                units=units,
                errors=errors,
                small_sample=self.small_sample,
            )
        except (OrdfitError, np.linalg.LinAlgError):
            return None

    def fit(
        self, errors: bool = True, units: Units | None = None, warm: bool = True
    ) -> Estimate | None:
        """The verified optimum, or None. It is sought from `start` first if `warm`.

        Far from the data a likelihood is flat too, so a search from `start` that ends anywhere but
        at a regular maximum must stand comparison with one from scratch. Without `errors`, which
        replicates cannot afford, a mixed model's curvature is approximated and not measured.
        """
        found = self._search(self.start, errors, units) if warm else None
        if found is None or not found.diagnosis.converged:
            fresh = self._search(None, errors, units)
            if fresh is None:
                return None
            tie = _TIE if settled(fresh) else -_TIE
            if found is None or not found.loglik > fresh.loglik + tie:
                found = fresh
        return found if settled(found) and not (errors and found.covariance is None) else None

    def splice(self, part: str, span: slice, columns: Floats | None = None) -> "Setup":
        """With `span` of a part's columns taken out, and `columns` put there with no effect."""
        old: Floats = getattr(self.rows, part)
        columns = old[:0] if columns is None else columns
        new = np.vstack([old[: span.start], columns, old[span.stop :]])
        each = self.model.thresholds.size if part == "nominal" else 1
        first = self.model.blocks[part].start
        before, _, after = np.split(self.start, first + each * np.array([span.start, span.stop]))
        matrices = {name: new if name == part else getattr(self.rows, name) for name in PARTS}
        location, nominal, scale = matrices.values()
        monotonic, gained = self.model.monotonic, len(new) - len(old)
        if part == "location":
            monotonic = tuple(
                Monotonic(tuple(j + gained * (j >= span.stop) for j in steps), length)
                for steps, length in monotonic
                if not span.start <= steps[0] < span.stop
            )
        return self._replace(
            model=replace(
                self.model,
                location=len(location),
                nominal=len(nominal),
                scale=len(scale),
                monotonic=monotonic,
            ),
            rows=replace(self.rows, location=location, nominal=nominal, scale=scale),
            start=np.concatenate([before, np.zeros(each * len(columns)), after]),
        )

    def ordered(self, monotonic: tuple[Monotonic, ...]) -> "Setup":
        """With these monotonic effects. The steps of any others are then free, like a factor's."""
        return self._replace(model=replace(self.model, monotonic=monotonic))

    def refit(self, rows: Rows, errors: bool = False) -> Estimate | None:
        """The same model on a resample, which may have lost a category. None if that fails."""
        model, seen = self.model, chosen_categories(self.model, rows)
        if min(map(len, seen)) < 2:
            return None
        merges = model.family.latent and model.thresholds.flexible and not self.firth
        if merges and sum(len(own) - 1 for own in seen) < model.thresholds.cuts:
            return _fit_without_empty(self._replace(rows=rows), seen, errors)
        return self._replace(rows=rows).fit(errors)

    def merged(self, seen: list[NDArray[np.intp]]) -> "Setup":
        """With flexible thresholds between each set's categories `seen`, which hold its answers."""
        thresholds, sets = self.model.thresholds, self.rows.threshold_set
        kept = np.zeros((len(seen), self.model.categories), dtype=bool)
        for own, chosen in zip(kept, seen, strict=True):
            own[chosen] = True
        ranks = kept.cumsum(axis=1, dtype=np.int32) - 1
        firsts = np.cumsum((0, *thresholds.counts[:-1]))
        places = np.concatenate([first + own[:-1] for first, own in zip(firsts, seen, strict=True)])
        cuts, freed = self.model.cut_table(self.start)[:, places], ranks[:, -1].tolist()
        return self._replace(
            model=replace(self.model, thresholds=thresholds.freed(freed), gaps=()),
            rows=replace(self.rows, y=ranks[0 if sets is None else sets, self.rows.y]),
            start=np.append(cuts, self.start[self.model.blocks["nominal"].stop :]),
        )


def chosen_categories(model: Model, rows: Rows) -> list[NDArray[np.intp]]:
    """For each set of thresholds, the categories that some row has."""
    return [np.flatnonzero(counts) for counts in model.category_counts(rows)]


def _fit_without_empty(setup: Setup, seen: list[NDArray[np.intp]], errors: bool) -> Estimate | None:
    """Fit the chosen categories. The cuts around an empty one are tied, or at an end infinite."""
    model, smaller = setup.model, setup.merged(seen)
    found, cuts = smaller.fit(errors), np.arange(model.thresholds.cuts)
    if found is None:
        return None
    owners, left = model.thresholds.owners, np.array(smaller.model.thresholds.counts)
    each = zip(seen, model.thresholds.counts, strict=True)
    below = np.concatenate([np.searchsorted(own, range(n), side="right") - 1 for own, n in each])
    within = np.clip(below, 0, left[owners] - 1)
    source, side = (left.cumsum() - left)[owners] + within, 1.0 * (below - within)
    end = smaller.model.blocks["nominal"].stop
    table = np.arange(end).reshape(1 + model.nominal, -1)
    places = np.append(table[:, source], np.arange(end, smaller.model.size))
    parameters, estimability, known = (
        found.parameters[places],
        found.estimability[places],
        found.covariance,
    )
    ends = model.link.quantile(np.array([1e-9, 1 - 1e-9]), *parameters[model.blocks["shape"]])
    spread = np.exp(log_scale(model, setup.rows, parameters)).max()
    reach = (ends[1] - ends[0]) * spread + np.ptp(linear_predictor(model, setup.rows, parameters))
    parameters[model.blocks["thresholds"]] += side * reach
    estimability[: model.blocks["nominal"].stop].reshape(len(table), -1)[:, side != 0] = np.nan
    estimability[cuts[side != 0]] = side[side != 0] * np.inf
    if known is not None:
        known = replace(known, root=known.root[places], flat=known.flat[places], band=None)
        known = replace(known, release=None if known.release is None else known.release[places])
        known.root[model.blocks["thresholds"]] = np.nan
    return replace(found, parameters=parameters, estimability=estimability, covariance=known)


def renumbered(rows: Rows, copies: tuple[NDArray[np.intp] | None, ...] = ()) -> Rows:
    """With no group left empty. Rows that differ in a term's `copies` are in different groups."""
    random = []
    for groups, copy in zip(rows.random, copies or (None,) * len(rows.random), strict=True):
        cells = groups.codes if copy is None else copy * groups.levels + groups.codes
        distinct, codes = np.unique(cells, return_inverse=True)
        random.append(Groups(codes.astype(np.int32), groups.z, len(distinct)))
    return replace(rows, random=tuple(random))


def copy_clusters(
    rows: Rows, codes: Ints, picked: NDArray[np.intp]
) -> tuple[Rows, NDArray[np.intp]]:
    """The rows of each picked cluster, and which pick each belongs to.

    A cluster that is picked twice becomes two, and so does every group within it.
    """
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    lengths = sizes[picked]
    pick = np.repeat(np.arange(len(picked)), lengths)
    which = order[np.arange(len(pick)) + (sizes.cumsum()[picked] - lengths.cumsum())[pick]]
    clusters = Groups(codes, np.empty(0), len(sizes))
    copies = tuple(None if enclosing(g, clusters) is None else pick for g in rows.random)
    return renumbered(rows.take(which), copies), pick
