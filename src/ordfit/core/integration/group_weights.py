"""Nested groups whose sampling weights multiply their log-likelihoods.

A group of weight 2 counts as two copies of itself. Let D hold each effect's weight: that of its
group, times those of the groups around it. The rows' weights include their innermost group's. In
the effects D^½u the log-integrand is then the usual one, with z divided by D^½, and so are its mode
and H = LLᵀ. Only the volume differs, since every copy has its own: ½ log|H| becomes Σ D_j log L_jj,
and the effects' covariance L⁻ᵀDL⁻¹ takes the place of H⁻¹.
"""

from dataclasses import replace

import numpy as np

from ordfit.core.integration.choice import QUICK_TAIL, find_structure
from ordfit.core.integration.cholesky import blocked_structure
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.rows import Rows


def structure_of(rows: Rows, quick_tail: float = QUICK_TAIL) -> Structure:
    """The structure of the rows' effects, which with group weights are D^½u."""
    if rows.group_weights is None:
        return find_structure(rows.random, quick_tail)
    pairs = list(zip(rows.random, rows.group_weights, strict=True))
    structure = blocked_structure(tuple(g._replace(z=g.z / np.sqrt(own)) for g, own in pairs))
    weights = np.ones(structure.effects)
    for span, own in zip(structure.spans, rows.group_weights, strict=True):
        weights[structure.index[span]] = own
    return replace(structure, weights=weights)
