import numpy as np
import pytest

import ordfit as of


@pytest.fixture(scope="module")
def holed(study):
    """Nobody has both d = 1 and g = c."""
    return study[(study.d == 0) | (study.g != "c")]


def test_a_comparison_counts_the_rows_that_it_sets_to_an_empty_cell(holed):
    fit, count = of.fit("y ~ x + g + d", holed), (holed.g == "c").sum()
    said = f"Comparing d sets {count} of the {len(holed)} rows ({count / len(holed):.0%}) to a"
    assert f"{said} combination with g that never occurs" in of.avg_comparisons(fit, variables="d")
    assert said in of.comparisons(fit, variables="d")
    assert f"up to {holed.d.sum()} of" in of.avg_comparisons(fit, variables="g")
    assert "33% of the rows" in of.avg_comparisons(fit, variables="d", at={"g": "balanced"})
    for spared in (
        of.avg_comparisons(fit, variables={"g": ["a", "b"], "x": "sd"}),
        of.avg_comparisons(fit, holed[holed.g != "c"], variables="d"),
        of.avg_comparisons(fit, variables="d", at={"g": "a"}),
    ):
        assert "never occurs" not in spared


def test_weights_count_as_repeated_rows(holed):
    counts = holed.groupby(["y", "g", "d"]).size().reset_index(name="n")
    found = of.avg_comparisons(of.fit("y ~ g + d", counts, weights="n"), variables="d")
    assert f"{(holed.g == 'c').mean():.0%} of the rows" in found


def test_a_cell_of_three_predictors(study):
    data = study.assign(old=np.where(study.age > 50, "yes", "no"))
    assert "never occurs" not in of.avg_comparisons(of.fit("y ~ g + d + old", data))
    corner = (data.g == "a") & (data.old == "yes")
    fit = of.fit("y ~ g + d + old", data[~corner | (data.d == 0)])
    found = of.avg_comparisons(fit, variables="d")
    assert f"sets {(corner & (data.d == 0)).sum()} of" in found
    assert "with g and old" in found
