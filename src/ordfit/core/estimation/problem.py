"""A model and its rows, prepared for a search."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Bools
from ordfit.core.estimation.constraints import Constraints, find_constraints
from ordfit.core.estimation.whitening import Whitening, find_whitening, whiten
from ordfit.core.integration.choice import local_order
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.runtime.threads import serial_blas


@dataclass(frozen=True)
class Problem:
    """Searches run on whitened rows and parameters; `whitening` maps back to the user's."""

    model: Model
    rows: Rows
    order: NDArray[np.intp]
    """The user's row behind each of `rows`."""
    whitening: Whitening
    constraints: Constraints | None

    @cached_property
    def free(self) -> Bools:
        """The parameters that are estimated."""
        return self.model.free & ~self.whitening.aliased

    @cached_property
    def unit(self) -> float:
        """The weight of a typical row, by which tolerances shrink when weights are fractions."""
        return min(1.0, float(self.rows.weights.mean()))

    def without_random(self) -> "Problem":
        """The problem for the fixed parameters alone."""
        model, rows = replace(self.model, random=()), replace(self.rows, random=())
        whitening = replace(self.whitening, model=model, random=())
        return Problem(model, rows, self.order, whitening, find_constraints(model, rows))


def prepare(model: Model, rows: Rows) -> Problem:
    with serial_blas():
        whitening = find_whitening(model, rows)
        whitened, order = whiten(whitening, rows, local_order(rows.random))
    return Problem(model, whitened, order, whitening, find_constraints(model, whitened))
