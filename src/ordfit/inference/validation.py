"""How well a model predicts: on new data, or on its own rows less the bootstrap's optimism.

The optimism is Efron's (1983): how much better a model that is fitted to a resample does on that
resample than on the original rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from ordfit.arrays import Floats
from ordfit.core.estimation.sandwich import Units
from ordfit.core.likelihood.rows import Groups, Rows, enclosing, outermost
from ordfit.data import to_pandas
from ordfit.data.arguments import Seed, check_count, generator
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError, caution, check_choice, listing, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.bootstrapping import resample, resampled_units
from ordfit.inference.imputed import each_fit
from ordfit.inference.refits import Setup, copy_clusters
from ordfit.inference.replicates import replicate
from ordfit.inference.scoring import MEASURES, Scored, calibration_frame, scored_readout, tops
from ordfit.messages import Message, as_option
from ordfit.prediction.draws import Draws
from ordfit.prediction.readout import RANDOM, Readout
from ordfit.prediction.rowwise import group_codes, on_frame, point_predictions
from ordfit.record.grouping import Grouping, grouping
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table

_MEANING = (
    "Concordance is the share of pairs with different answers that the predicted means put in "
    "order, and Somers' D is twice that less 1. For the two scores, lower is better."
)
_LOG_SCORE = MEASURES.index("log_score")
_IMPOSSIBLE = 1e-8
"""A probability that only a lost category or separation gives to an answer."""
_MANY = 0.05


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Validation(Table):
    """What `of.validate` returns: concordance, Somers' D, and the log and ranked scores."""

    calibration: pd.DataFrame
    """For answers `above` each category, in bins of rows: the mean `predicted` probability and the
    `observed` share. After a bootstrap that is corrected, and `apparent` is as it was seen."""
    response: str


def _result(readout: Readout, edges: list[Floats], notes: list[str], *found: Floats) -> Validation:
    """`found` are the figures, and perhaps their optimism."""
    columns, shares = {"estimate": found[0]}, {"observed": found[0]}
    if len(found) > 1:
        columns = {"estimate": found[0] - found[1], "apparent": found[0], "optimism": found[1]}
        shares = {"apparent": found[0], "observed": columns["estimate"]}
    if readout.kept is not None:
        notes.append(f"The scores are for {readout.size} bands of the continuous response.")
    return Validation(
        pd.DataFrame({"term": MEASURES} | {n: x[: len(MEASURES)] for n, x in columns.items()}),
        "Validation of the predictions",
        (*notes, _MEANING),
        headings={"term": "measure"},
        calibration=calibration_frame(readout, edges, **shares),
        response=readout.form.blueprint.response.name,
    )


def _groups_note(fit: Fit, frame: pd.DataFrame, random: str) -> str:
    if random == "zero":
        return "Every random effect is set to 0."
    terms = zip(fit.form.blueprint.random, group_codes(fit, frame, random), strict=True)
    known = {f"{(c >= 0).sum():,} rows for {part.group}": 0 for part, c in terms if (c >= 0).any()}
    if not known:
        return "The predictions are for new groups, averaged over their effects."
    return f"Groups' fitted effects are used in {listing(known)}. Any others are averaged over."


def _on_new_data(fit: Fit, newdata: object, random: str, weights: object) -> Validation:
    check_choice("random", random, RANDOM)
    blueprint, readout = fit.form.blueprint, scored_readout(fit.form)
    response = blueprint.response
    names = list(dict.fromkeys([response.name, *blueprint.variables]))
    usable = usable_rows(to_pandas(newdata), names, {"weights": weights})
    frame, given, column = usable.frame, usable.weights("weights"), usable.columns[response.name]
    if readout.kept is not None and response.numeric:
        levels = response.levels.astype(float)
        sign = np.sign(levels[-1] - levels[0])
        values, limits = sign * column.numbers(), sign * levels[tops(readout)]
    else:
        named = frame.rename(columns=str)[response.name]
        values, limits = response.encode(named), tops(readout)
    p = on_frame(fit, readout, frame, random, False)
    if (lost := np.isnan(p[0])).any():
        raise OrdfitError(
            f"The model cannot predict {lost.sum():,} of the new rows "
            f"({listing(frame.index[lost], most=5)}). Leave them out, or fit a simpler model."
        )
    answers = np.unique(values, return_inverse=True)[1].astype(np.int32)
    categories = np.searchsorted(limits, values).astype(np.int32)
    scored = Scored(answers, categories, p, np.ones(len(frame)) if given is None else given)
    found = scored.figures(edges := scored.edges())
    notes = [f"Scored on {len(frame):,} new rows{', with their weights' * (given is not None)}."]
    if dropped := usable.dropped.missing:
        notes.append(f"Rows with a missing value are left out: {dropped:,}.")
    notes += [_groups_note(fit, frame, random)] if blueprint.random else []
    doubts: list[str] = []
    if given is None and (fit.sample.sampling_weights or fit.nobs != fit.sample.rows):
        doubts.append(
            Message.worded(
                "The fit has weights, but each new row counts once. Name theirs with weights=.",
                "The fit has weights, but each new row counts once. Give --new-weights.",
            )
        )
    if np.isinf(found[_LOG_SCORE]):
        doubts.append("The log score is infinite, as the model gives some answers probability 0.")
    if not answers.any():
        doubts.append("There is no concordance, since all the new answers are the same.")
    for doubt in doubts:
        caution(doubt)
    return _result(readout, edges, notes + doubts, found)


def _score(
    readout: Readout, rows: Rows, shared: list[bool], predict: Callable[[Rows], Floats]
) -> Scored:
    """The rows with their predictions, for which only the `shared` terms' groups are known."""
    unknown, terms = np.full(len(rows), -1, dtype=np.int32), zip(rows.random, shared, strict=True)
    rows = replace(rows, random=tuple(g if own else g._replace(codes=unknown) for g, own in terms))
    firsts, kind = rows.kinds()
    for groups in (g for g, own in zip(rows.random, shared, strict=True) if own):
        cells = kind * np.int64(groups.levels) + groups.codes
        _, firsts, places = np.unique(cells, return_index=True, return_inverse=True)
        kind = places.astype(np.int32)
    answers = readout.form.seen[readout.form.among_seen(rows)]
    categories = np.searchsorted(tops(readout), answers).astype(np.int32)
    return Scored(answers, categories, predict(rows.take(firsts)).take(kind, axis=1), rows.weights)


class _Study(NamedTuple):
    """All that one replicate needs."""

    setup: Setup
    readout: Readout
    units: Units | Groups
    """`Groups` where some random terms are `shared` between them."""
    shared: list[bool]
    edges: list[Floats]

    def _resampled(self, rng: Generator) -> tuple[Rows, Rows]:
        """A resample, and the original rows with its numbers for the shared groups, or −1."""
        rows, units = self.setup.rows, self.units
        if isinstance(units, Units):
            return resample(rows, units, rng), rows
        picked = rng.integers(units.levels, size=units.levels)
        drawn, random = np.isin(units.codes, picked), []
        for groups in rows.random:
            present = np.bincount(groups.codes[drawn], minlength=groups.levels) > 0
            numbers = np.where(present, present.cumsum() - 1, -1).astype(np.int32)
            random.append(groups._replace(codes=numbers[groups.codes]))
        return copy_clusters(rows, units.codes, picked)[0], replace(rows, random=tuple(random))

    def optimism(self, rng: Generator) -> Floats | None:
        both = self._resampled(rng)
        if (found := self.setup.refit(both[0])) is None:
            return None
        effects = [own.estimate[None] for own in found.effects]
        predict = Draws.of(self.readout, found.parameters[None], effects, "fitted").means
        trained, tested = (_score(self.readout, rows, self.shared, predict) for rows in both)
        gain = trained.figures(self.edges) - tested.figures(self.edges)
        if tested.p[tested.categories, np.arange(len(tested.weights))].min() < _IMPOSSIBLE:
            gain[_LOG_SCORE] = np.nan if found.estimability.any() else gain[_LOG_SCORE]
        return np.where(np.isfinite(gain), gain, np.nan)


def _units(fit: Fit, rows: Rows, cluster: str | None) -> tuple[Units | Groups, Grouping | None]:
    """What is resampled, with its name unless that is a survey's business or there is none."""
    if fit.sample.robust or (cluster is None and not rows.random):
        return resampled_units(fit, rows, cluster), None
    name = cluster or fit.form.blueprint.random[outermost(rows.random)].group
    groups = grouping(fit, name, "validate()")
    return groups.groups, groups


def _mean(vectors: list[Floats]) -> Floats:
    """Of the values that are not NaN."""
    return np.asarray(pd.DataFrame(np.array(vectors)).mean().to_numpy())


def _resampling_notes(fit: Fit, groups: Grouping | None, draws: int) -> list[str]:
    what = "whole clusters" if fit.sample.clusters else "the answers"
    what = f"the {len(groups.labels):,} whole groups of {groups.name!r}" if groups else what
    notes = [
        f"The estimate is the apparent figure less its optimism in {draws:,} resamples of {what}."
    ]
    if fit.form.model.random:
        shared = groups.shared(fit) if groups else []
        fitted = f", with the fitted effects of {listing(shared)}" * bool(shared)
        notes.append(f"The predictions are for new groups, averaged over their effects{fitted}.")
    if fit.imputed:
        notes.append(f"Each figure is the mean over {len(fit.imputed)} imputations.")
    if not fit.uncertainty.has_tests:
        notes.append(
            "Resamples are refitted without the priors, which overstates the optimism where those "
            "shrink the estimates much."
        )
    return notes


def _by_bootstrap(
    fit: Fit, draws: int, cluster: str | None, seed: Seed, jobs: int | None
) -> Validation:
    check_count("draws", draws, least=2)
    if getattr(fit, "prior_only", False):
        raise refusal("A fit with {prior_only=True} has no optimism. Score it on {newdata}.")
    fits, rng, readout = each_fit(fit), generator(seed), scored_readout(fit.form)
    edges: list[Floats] = []
    apparent, gains = [], []
    for own in fits:
        rows = own.fitted_rows("validate()")
        units, groups = _units(own, rows, cluster)
        shared = [bool(groups and enclosing(g, groups.groups) is None) for g in rows.random]
        scored = _score(
            readout, rows, shared, partial(point_predictions, own, readout, random="fitted")
        )
        edges = edges or scored.edges()
        apparent.append(scored.figures(edges))
        setup = Setup.of(own, rows)
        if setup.integrator is None and (found := setup.fit(errors=False)) is not None:
            # A posterior's resamples start from the maximum, and need not each choose their nodes.
            setup = setup._replace(integrator=found.diagnosis.integrator)
            setup = setup._replace(start=found.parameters) if found.diagnosis.converged else setup
        study = _Study(setup, readout, units, shared, edges)
        gains += replicate(study.optimism, -(-draws // len(fits)), rng, jobs, "Validation")
    good = [gain for gain in gains if gain is not None]
    if len(good) < 2:
        raise OrdfitError("The model could not be fitted to the resamples. Fit a simpler one.")
    notes = _resampling_notes(fit, groups, len(gains))
    left_out = {
        "had no maximum, and are left out": len(gains) - len(good),
        "gave some answer no chance, as when a rare category is lost, and are left out of the log "
        "score": sum(np.isnan(gain[_LOG_SCORE]) for gain in good),
    }
    for words, count in left_out.items():
        if count:
            notes.append(f"{count:,} of the resamples {words}. The optimism may be larger.")
        if count > _MANY * len(gains):
            caution(notes[-1])
    return _result(readout, edges, notes, _mean(apparent), _mean(good))


@with_vocabulary
def validate(
    fit: Fit,
    newdata: object = None,
    *,
    weights: object = None,
    random: str | None = None,
    draws: int | None = None,
    cluster: str | None = None,
    seed: Seed = None,
    jobs: int | None = None,
    **unknown: object,
) -> Validation:
    """Concordance, proper scores and calibration: on new data, or corrected for optimism.

    Args:
        newdata: rows with answers that the model has not seen. Without them the fitted rows are
            scored, and a bootstrap estimates how much that flatters the model.
        weights: of the new rows: a column's name, or a number for each.
        random: what the new rows' groups get, as in `fit.predict`; "fitted" by default.
        draws: the number of resamples, 200 by default.
        cluster: the column whose groups are resampled whole. By default the fit's clusters, else
            its outermost grouping factor with the most groups, else its single answers.
        seed: a whole number. One seed gives one result, with any number of workers.
        jobs: worker processes, as in `of.bootstrap`.
    """
    for_new = {"weights": weights, "random": random}
    for_own = {"draws": draws, "cluster": cluster, "seed": seed, "jobs": jobs}
    refuse_unknown(validate, unknown)
    check_fit("validate", fit)
    for name, value in (for_new if newdata is None else for_own).items():
        if value is not None:
            words = "goes only with" if newdata is None else "is for the bootstrap, and not for"
            raise refusal("{name} {words} {newdata}.", name=as_option(name), words=words)
    if newdata is None:
        return _by_bootstrap(fit, 200 if draws is None else draws, cluster, seed, jobs)
    return _on_new_data(fit, newdata, "fitted" if random is None else random, weights)
