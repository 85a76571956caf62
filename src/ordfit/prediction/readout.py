"""What is read off a model's prediction: chances of some categories, a mean, a latent value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import Rows
from ordfit.core.prediction.compression import Reduction, compress_mean, keep_cuts, spread_cuts
from ordfit.core.prediction.probabilities import Positions
from ordfit.data import Response
from ordfit.data.arguments import listed, numbers
from ordfit.data.labels import as_values, match, shown
from ordfit.errors import OrdfitError, check_choice, listing, message_listing, refusal, suggestion
from ordfit.messages import Message, as_option
from ordfit.record.form import Form
from ordfit.record.variance import why_no_latent_scale

TYPES = ("prob", "cumulative", "exceedance", "mean", "latent", "quantile")
RANDOM = ("population", "zero", "fitted")

_BANDS = 400
_OPTION_TYPES = {
    "scores": ("mean",),
    "categories": ("prob",),
    "values": ("cumulative", "exceedance"),
    "q": ("quantile",),
}


@dataclass(frozen=True, eq=False)
class Readout:
    """The quantity to predict for each row: the user's `type` with its options."""

    form: Form
    type: str
    labels: tuple[object, ...] = ()
    """One for each output, or none where there is a single number for each row."""
    scores: Floats | None = None
    """(outputs, categories): what each of the likelihood's categories counts for."""
    kept: NDArray[np.intp] | None = None
    """For a continuous response, the only cuts that `scores` tells apart."""
    shares: Floats | None = None
    """Which quantiles."""

    @property
    def size(self) -> int:
        return max(1, len(self.labels))

    @property
    def probability(self) -> bool:
        return self.type in ("prob", "cumulative", "exceedance")

    def reduce(self, parameters: Floats, narrowest: float = 1.0) -> Reduction:
        """The smallest model that gives the outputs, on rows with no scale below `narrowest`."""
        model = self.form.model
        assert self.scores is not None
        if self.kept is not None:
            return keep_cuts(model, parameters, self.kept, self.scores)
        if model.continuous and self.type == "mean":
            return compress_mean(model, parameters, self.scores[0], narrowest)
        if model.continuous:
            return keep_cuts(model, parameters, np.arange(model.thresholds.cuts), self.scores)
        return Reduction(model, parameters, self.scores)

    def latent_quantiles(self, at: Positions) -> Floats:
        """(quantiles, rows): where the first draw's latent variable has them."""
        assert self.shares is not None
        errors = self.form.model.link.quantile(self.shares, at.shape)[:, None]
        spots: Floats = at.eta + (errors if at.log_scale is None else errors * np.exp(at.log_scale))
        return spots


def _positions(response: Response, option: str, given: object) -> NDArray[np.intp]:
    wanted = listed(given)
    if not wanted:
        raise OrdfitError(f"{option} must name at least one category of {response.name!r}.")
    places = match(as_values(wanted), response.levels)
    if (places < 0).any():
        unknown = wanted[places.argmin()]
        raise OrdfitError(
            f"{option} names {shown(unknown)}, which is not a category of {response.name!r}. "
            f"{suggestion(unknown, response.levels.tolist())}"
        )
    return places.astype(np.intp)


def _scores(response: Response, given: object) -> Floats:
    count = len(response.levels)
    if given is None:
        return response.levels.astype(float) if response.numeric else np.arange(1.0, count + 1)
    if isinstance(given, Mapping):
        by_place = dict(zip(_positions(response, "scores", given), given.values(), strict=True))
        given = [by_place[place] for place in sorted(by_place)]
    scores = numbers("scores", given)
    if len(scores) != count:
        raise OrdfitError(
            f"scores holds {len(scores)} numbers, but {response.name!r} has {count} categories: "
            f"{listing(response.labels)}. Give one for each."
        )
    return scores


def _last_within(response: Response, values: object) -> NDArray[np.intp]:
    """For each value, the last category that does not lie beyond it, or −1."""
    if response.numeric:
        steps = np.diff(response.levels.astype(float))
        if (steps > 0).all() or (steps < 0).all():
            sign = np.sign(steps[0])
            wanted = sign * numbers("values", values)
            return np.asarray(np.searchsorted(sign * response.levels, wanted, "right") - 1)
    return _positions(response, "values", values)


def _tails(form: Form, type: str, values: object) -> Readout:
    response = form.blueprint.response
    labels = tuple(response.levels.tolist())
    last, kept, ends = np.arange(len(labels)), None, form.seen
    if values is not None:
        labels, last = tuple(listed(values)), _last_within(response, values)
    if form.model.continuous:
        cuts = np.searchsorted(form.seen, last, "right") - 1
        kept = np.unique(np.clip(cuts, 0, form.model.thresholds.cuts - 1))
        ends = form.seen[np.append(kept, -1)]
    within = ends <= last[:, None]
    return Readout(form, type, labels, np.where(within == (type == "cumulative"), 1.0, 0.0), kept)


def _pooled(form: Form, categories: object) -> Readout:
    response = form.blueprint.response
    if categories is None:
        every = np.arange(len(response.levels))[:, None]
        return Readout(form, "prob", tuple(response.levels.tolist()), 1.0 * (every == form.seen))
    if not isinstance(categories, Mapping) or not categories:
        raise OrdfitError(
            f"categories must be a dict like {{'agree': [4, 5]}}, not {categories!r}."
        )
    pools = [np.isin(form.seen, _positions(response, "categories", c)) for c in categories.values()]
    return Readout(form, "prob", tuple(categories), np.array(pools, dtype=float))


def whole_distribution(form: Form) -> Readout:
    """Every category's probability, with those of a long continuous response in narrow bands."""
    if form.model.categories <= _BANDS:
        return _pooled(form, None)
    kept = spread_cuts(form.model, _BANDS)
    return Readout(form, "prob", tuple(range(len(kept) + 1)), np.eye(len(kept) + 1), kept)


def make_readout(form: Form, type: str | None, **options: object) -> Readout:
    """Check `type` with its options: `scores`, `categories`, `values` and `q`."""
    given = {name: value for name, value in options.items() if value is not None}
    response, continuous = form.blueprint.response, form.model.continuous
    if type is None:
        type = "mean" if continuous and "categories" not in given else "prob"
    check_choice("type", type, TYPES)
    for name in given:
        if type not in _OPTION_TYPES[name]:
            wanted = listing(map(repr, _OPTION_TYPES[name]), last="or")
            raise OrdfitError(
                as_option(name).then(
                    Message.worded(" goes with type=", " goes with --type "),
                    f"{wanted}, not {type!r}.",
                )
            )
    if type == "latent":
        if reason := why_no_latent_scale(form):
            raise refusal(
                "{type='latent'} is not available: {words}. Use 'prob' or 'mean'.", words=reason
            )
        return Readout(form, type)
    if type == "mean":
        return Readout(form, type, (), _scores(response, given.get("scores"))[None, form.seen])
    if type == "quantile":
        q = given.get("q", 0.5)
        shares = numbers("q", q)
        if not ((shares > 0) & (shares < 1)).all():
            raise OrdfitError(f"q must lie between 0 and 1, such as 0.5 for the median, not {q!r}.")
        labels = tuple(shares.tolist()) if isinstance(q, Iterable) else ()
        return Readout(form, type, labels, shares=shares)
    if len(response.levels) > limits.COLUMNS and "values" not in given:
        raise refusal(
            "{name!r} has {count:,} values, too many to list. Use {type='mean'} or 'quantile', or "
            "'cumulative' or 'exceedance' with {values=[...]}.",
            name=response.name,
            count=len(response.levels),
        )
    if type == "prob":
        return _pooled(form, given.get("categories"))
    return _tails(form, type, given.get("values"))


def check_order(
    form: Form, parameters: Floats, rows: Rows, index: pd.Index, slack: float = 0.0
) -> None:
    """Refuse rows on which nominal terms make cumulative cuts cross, giving the valid range."""
    if not form.model.nominal or not form.model.family.latent or form.model.categories < 3:
        return
    table = np.diff(form.model.cut_table(parameters), axis=1)
    gaps = table[0][:, None] - table[1:].T @ rows.nominal
    if rows.threshold_set is not None:
        gaps[form.model.thresholds.owners[:-1, None] != rows.threshold_set] = np.inf
        gaps[form.model.thresholds.between_sets] = np.inf
    if gaps.min(initial=0.0) > -1e-6 - slack:
        return
    cut, row = np.unravel_index(gaps.argmin(), gaps.shape)
    held, ranges = [], []
    for name, x, slope in zip(
        form.blueprint.nominal.columns, rows.nominal[:, row], table[1:], strict=True
    ):
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = x + gaps[:, row] / slope
        falling, rising = (np.isfinite(gaps[:, row]) & side for side in (slope < 0, slope > 0))
        low, high = ends[falling].max(initial=-np.inf), ends[rising].min(initial=np.inf)
        held.append(f"{name} is {x:.6g}")
        if low <= high and slope[cut] != 0:
            ranges.append(f"{name} from {low:.6g} to {high:.6g}")
    valid = f"The valid range there is {listing(ranges, last='or')}. " if ranges else ""
    raise refusal(
        "The cuts {cuts} cross in {row}{detail}, so a probability would be negative. "
        "{valid}Choose values or steps where the cuts are in order, or fit {family='sequential'} "
        "or 'adjacent', whose cuts may cross.",
        cuts=message_listing([Message("{cut}", cut=c) for c in form.cut_labels[cut : cut + 2]]),
        row=f"row {shown(index[row])}",
        detail=f", where {listing(held)}",
        valid=Message("{detail}", detail=valid),
    )
