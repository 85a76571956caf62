"""Whether the design can tell a random term's variances from everything else."""

from itertools import combinations_with_replacement

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.likelihood.rows import Groups


def answers_vary(problem: Problem, groups: Groups) -> bool:
    """Whether any group gave two different answers."""
    one = np.empty(groups.levels, dtype=np.int32)
    one[groups.codes] = problem.rows.y
    return not np.array_equal(one[groups.codes], problem.rows.y)


def fixed_per_group(problem: Problem, groups: Groups) -> bool:
    """Whether the fixed columns already give each group an intercept of its own."""
    rows = problem.rows
    if groups.levels > 1 + len(rows.location) + len(rows.nominal):
        return False
    share = rows.weights / rows.weights.sum()
    columns = [np.ones(len(rows)), *rows.nominal, *rows.location]
    overlaps = np.array([np.bincount(groups.codes, share * column) for column in columns])
    return bool(np.allclose((overlaps**2).sum(axis=0), overlaps[0], rtol=1e-8, atol=0))


def _shared_products(first: Groups, second: Groups) -> Floats:
    """[a, c, b, d]: over the cells of both factors, the sum of (Σ z_a z_c)(Σ z_b z_d)."""
    cells = first.codes.astype(np.int64)
    if first is not second:
        cells = cells * second.levels + second.codes
        if first.levels * second.levels > 4 * len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
    sums = np.array([np.bincount(cells, one * other) for one in first.z for other in second.z])
    return (sums @ sums.T).reshape(len(first.z), len(second.z), len(first.z), len(second.z))


def confounded_terms(problem: Problem) -> list[int]:
    """The terms with a variance or covariance that others, or the latent error, can stand in for.

    The latent responses' covariance is linear in all of these, so they are identified just when
    their patterns are linearly independent. The patterns' inner products need only sums by group.
    """
    model, random = problem.model, problem.rows.random
    if model.random_predictors > 1:  # Effects on the log scale leave no such pattern.
        return []
    if len(random) == 1 and model.random[0].width == 1:
        return [0] if problem.whitening.random[0].aliased.any() else []
    entries = [np.nonzero(term.pattern) for term in model.random]
    owner = np.concatenate([np.full(len(a), t) for t, (a, _) in enumerate(entries)] + [[-1]])
    gram = np.full((len(owner), len(owner)), float(len(problem.rows)))
    for s, t in combinations_with_replacement(range(len(random)), 2):
        products = _shared_products(random[s], random[t])
        (a, b), (c, d) = (side[:, None] for side in entries[s]), entries[t]
        block = (products[a, c, b, d] + products[a, d, b, c]) / 2
        gram[np.ix_(owner == s, owner == t)], gram[np.ix_(owner == t, owner == s)] = block, block.T
    for t, groups in enumerate(random):
        gram[-1, owner == t] = gram[owner == t, -1] = (groups.z @ groups.z.T)[entries[t]]
    lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12 * len(problem.rows)))
    values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
    involved = np.linalg.norm(vectors[:, values < 1e-10], axis=1) > 1e-5
    return sorted(set(owner[involved].tolist()) - {-1})
