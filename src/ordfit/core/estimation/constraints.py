"""Linear constraints Cθ ≥ 0: cuts in order, a shape within its range, and steps of one sign.

A row's own answer keeps the two cuts around it apart. Constraints are for the other pairs, which
nominal terms or an empty category leave unguarded. There is one for each row and pair of cuts, so
they are never listed: a search asks for the few that are violated.
"""

from dataclasses import dataclass

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows


@dataclass(frozen=True)
class Constraints:
    model: Model
    points: Floats
    """(1 + nominal, rows): 1 and −n for each row; no rows where the order needs no guarding."""
    steps: Floats | None = None
    """Rows of C for the steps of monotonic effects, once each has been given a direction."""

    def _gaps(self, parameters: Floats) -> Floats:
        """(cuts − 1, rows): the distance from each cut to the next, infinite between two sets."""
        gaps: Floats = np.diff(self.model.cut_table(parameters)).T @ self.points
        gaps[self.model.thresholds.between_sets] = np.inf
        return gaps

    def _normals(self, parameters: Floats, pairs: list[tuple[int, Floats]], slack: float) -> Floats:
        """Rows of C for each gap at its points, and for the shape if within `slack` of its end."""
        model = self.model
        normals = np.zeros((len(pairs), model.size))
        for normal, (k, point) in zip(normals, pairs, strict=True):
            gap = model.thresholds.basis[:, k + 1] - model.thresholds.basis[:, k]
            normal[: model.blocks["nominal"].stop] = np.outer(point, gap).ravel()
        if model.shape(parameters) < model.link.least_shape + slack:
            normals = np.vstack([normals, np.eye(1, model.size, model.blocks["shape"].start)])
        return normals

    def violated(self, parameters: Floats) -> Floats:
        """Rows of C: for each pair of cuts that cross, the row where they cross most."""
        pairs = []
        if self.points.size:
            gaps = self._gaps(parameters)
            worst = enumerate(gaps.argmin(axis=1))
            pairs = [(k, self.points[:, i]) for k, i in worst if gaps[k, i] < -1e-10]
        normals = self._normals(parameters, pairs, -1e-10)
        if self.steps is None:
            return normals
        return np.vstack([normals, self.steps[self.steps @ parameters < -1e-10]])

    def admit(self, parameters: Floats) -> Floats:
        """The same parameters, or the nearest with the steps that go the wrong way at zero."""
        if self.steps is None or not (wrong := np.minimum(self.steps @ parameters, 0.0)).any():
            return parameters
        moved: Floats = parameters - np.linalg.lstsq(self.steps, wrong)[0]
        return parameters if wrong.min() > -1e-10 else moved

    def tied(self, parameters: Floats) -> list[tuple[int, Floats]]:
        """Each cut that meets the next, with each distinct point at which it does."""
        if not self.points.size:
            return []
        return [
            (k, point)
            for k, gaps in enumerate(self._gaps(parameters))
            if gaps.min() < 1e-7
            for point in np.unique(self.points[:, gaps < 1e-7].T, axis=0)
        ]

    def binding(self, parameters: Floats) -> Floats:
        """The rows of C that hold with equality, and that errors are therefore conditional on.

        Tied steps are not among them: a true step need not be zero for its estimate to be.
        """
        return self._normals(parameters, self.tied(parameters), 1e-7)


def find_constraints(model: Model, rows: Rows) -> Constraints | None:
    """The model's constraints, or None where it needs none."""
    points = np.empty((1, 0))
    if model.family.latent and model.nominal:
        points = np.vstack([np.ones(len(rows)), -rows.nominal])
    elif model.family.latent and model.has_empty_category(rows):
        points = np.ones((1, 1))
    return Constraints(model, points) if points.size or model.link.least_shape == 0 else None
