"""Small separate blocks with large effects, where the group correction alone is 0.1 to 0.25 off."""

from dataclasses import replace

import numpy as np
import pytest
from crossed import blocks_study, distance_from_exact, exact_loglik

from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare


@pytest.mark.parametrize(
    ("link", "categories", "second", "shape", "sd"),
    [
        ("logit", 2, None, (25, 8, 2, 1), 5),
        ("logit", 2, None, (15, 8, 3, 1), 5),
        ("logit", 2, None, (15, 8, 2, 3), 4),
        ("logit", 5, None, (60, 3, 2, 1), 5),
        ("cloglog", 2, None, (25, 8, 2, 1), 3),
        ("probit", 5, "scale", (6, 6, 2, 4), 1.5),
    ],
)
def test_people_who_share_their_few_items(link, categories, second, shape, sd):
    model, rows = blocks_study("cumulative", link, categories, second, shape, sd, seed=2)
    found, step = estimate(prepare(model, rows)), 0.3 if second or shape[2] > 2 else 0.15
    assert found.diagnosis.converged
    assert not found.diagnosis.capped
    assert distance_from_exact(model, rows, found, shape, step=step) < 0.07
    assert found.loglik == pytest.approx(
        exact_loglik(model, rows, found.parameters, shape, step), abs=0.1
    )


def test_a_stretch_takes_no_more_variance_than_a_row_has():
    shape = (6, 8, 2, 2)
    model, rows = blocks_study("cumulative", "logit", 3, "slope", shape, 3, seed=11)
    assert distance_from_exact(model, rows, estimate(prepare(model, rows)), shape) < 0.07


def test_vast_effects_are_not_trusted():
    model, rows = blocks_study("cumulative", "logit", 2, shape=(30, 3, 2, 1), sd=15, seed=1)
    assert estimate(prepare(model, rows)).diagnosis.capped


def test_repeated_rows_gain_what_weighted_ones_do():
    model, rows = blocks_study("cumulative", "logit", 2, shape=(25, 8, 2, 1), sd=5, seed=2)
    counts = 1 + np.arange(len(rows)) % 3 // 2
    weighted, repeated = (
        estimate(prepare(model, own))
        for own in (
            replace(rows, weights=1.0 * counts),
            rows.take(np.arange(len(rows)).repeat(counts)),
        )
    )
    assert repeated.loglik == pytest.approx(weighted.loglik, abs=2e-3)
