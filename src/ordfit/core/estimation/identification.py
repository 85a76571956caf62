"""Whether the design can tell a random term's variances from everything else."""

from itertools import accumulate, combinations_with_replacement, pairwise

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import is_above
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.model import LOCATION, RandomTerm
from ordfit.core.likelihood.rows import Groups


def fixed_per_group(problem: Problem, groups: Groups, predictor: int = LOCATION) -> bool:
    """Whether the fixed columns already give each group its own intercept on one predictor."""
    rows = problem.rows
    fixed = [*rows.nominal, *rows.location] if predictor == LOCATION else [*rows.scale]
    if groups.levels > 1 + len(fixed):
        return False
    share = rows.weights / rows.weights.sum()
    if predictor != LOCATION:  # Beside an offset, whitening leaves these uncentred.
        fixed = [column - column @ share for column in fixed]
    columns = [np.ones(len(rows)), *fixed]
    overlaps = np.array([np.bincount(groups.codes, share * column) for column in columns])
    return bool(np.allclose((overlaps**2).sum(axis=0), overlaps[0], rtol=1e-8, atol=0))


def scale_is_seen(problem: Problem, groups: Groups) -> bool:
    """Whether a group's answers can show its spread apart from its location.

    That takes two cuts. One cut serves if something moves it from row to row within the group.
    """
    model, rows = problem.model, problem.rows
    if model.categories > 2 or model.thresholds.sets:
        return True
    moving = [*rows.location, *rows.nominal, *([] if rows.offset is None else [rows.offset])]
    for term, own in zip(model.random, rows.random, strict=True):
        if len(z := own.z[term.acting_on(LOCATION)]):
            moving += [own.codes.astype(float), *z]
    first = groups.one_row_each()[groups.codes]
    return any(np.abs(column - column[first]).max() > 1e-9 for column in moving)


def _shared_products(first: Groups, second: Groups) -> Floats:
    """[a, c, b, d]: over the cells of both factors, the sum of (Σ z_a z_c)(Σ z_b z_d)."""
    cells = first.codes.astype(np.int64)
    if first is not second:
        cells = cells * second.levels + second.codes
        if first.levels * second.levels > 4 * len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
    sums = np.array([np.bincount(cells, one * other) for one in first.z for other in second.z])
    return (sums @ sums.T).reshape(len(first.z), len(second.z), len(first.z), len(second.z))


def confounded_terms(problem: Problem, predictor: int = LOCATION) -> list[int]:
    """The terms with a variance on one predictor that others, or the error, can stand in for.

    The latent responses' covariance is linear in all of these, so they are identified just when
    their patterns are linearly independent. The patterns' inner products need only sums by group.
    The same holds for the logarithms of the latent errors' sizes, to which random scales add.
    """
    model, numbers, random, entries = problem.model, [], [], []
    if len(model.random) == 1 and model.random[0].width == 1:
        acts = model.random[0].predictors[0] == predictor
        return [0] if acts and problem.whitening.random[0].aliased.any() else []
    for t, (term, groups) in enumerate(zip(model.random, problem.rows.random, strict=True)):
        if len(z := groups.z[term.acting_on(predictor)]):
            numbers.append(t)
            random.append(groups._replace(z=z))
            entries.append(np.nonzero(RandomTerm(len(z), term.correlated).pattern))
    if not numbers:
        return []
    sizes = [len(a) for a, _ in entries]
    spans = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
    gram = np.full((sum(sizes) + 1,) * 2, float(len(problem.rows)))
    for s, t in combinations_with_replacement(range(len(random)), 2):
        products = _shared_products(random[s], random[t])
        (a, b), (c, d) = (side[:, None] for side in entries[s]), entries[t]
        block = (products[a, c, b, d] + products[a, d, b, c]) / 2
        gram[spans[s], spans[t]], gram[spans[t], spans[s]] = block, block.T
    for span, groups, own in zip(spans, random, entries, strict=True):
        gram[-1, span] = gram[span, -1] = (groups.z @ groups.z.T)[own]
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12 * len(problem.rows)))
    if is_above(cosines := gram / lengths / lengths[:, None], 1e-10):
        return []
    values, vectors = np.linalg.eigh(cosines)
    involved = np.linalg.norm(vectors[:, values < 1e-10], axis=1) > 1e-5
    return [number for number, span in zip(numbers, spans, strict=True) if involved[span].any()]
