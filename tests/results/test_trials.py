import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import ordfit as of

FIGURES = ["estimate", "conf_low", "conf_high"]


def test_win_odds_are_superiority_as_odds(tested):
    chance = of.avg_comparisons(tested, variables="g", comparison="superiority")
    odds = of.avg_comparisons(tested, variables="g", comparison="win_odds").frame
    expected = chance.frame[FIGURES] / (1 - chance.frame[FIGURES])
    assert_allclose(odds[FIGURES], expected)
    assert_allclose(chance.hypothesis("b1 / (1 - b1)").frame[FIGURES], expected[:1])
    assert_allclose(odds.p_value, chance.frame.p_value)


def test_win_odds_and_numbers_needed_of_a_table_of_two_by_two():
    data = {"y": [1, 0, 1, 0], "arm": [1, 1, 0, 0], "n": [60, 40, 40, 60]}
    fit, reach = of.fit("y ~ arm", data, weights="n"), 1.959964 * np.sqrt(2 * 0.24 / 100)
    assert_allclose(of.avg_comparisons(fit, comparison="win_odds").frame.estimate, 0.6 / 0.4)
    found = of.avg_comparisons(fit, comparison="nnt").frame[FIGURES]
    expected = 1 / np.array([[-0.2, -0.2 + reach, -0.2 - reach], [0.2, 0.2 + reach, 0.2 - reach]])
    assert_allclose(found, expected, rtol=1e-5)


def test_an_interval_through_infinity_is_told_in_words(tested):
    options = {"variables": {"g": ["a", "e"]}, "categories": {"good": [2, 3]}}
    difference = of.avg_comparisons(tested, **options)
    found = of.avg_comparisons(tested, comparison="nnt", **options)
    (estimate, low, high), own = found.frame[FIGURES].iloc[0], difference.frame.iloc[0]
    assert_allclose([1 / estimate, 1 / high, 1 / low], own[FIGURES].astype(float))
    assert found.frame.p_value[0] == own.p_value
    assert f"{low:.1f} or more, or {high:.1f} or less" in found
    assert f"{low:.2f} or more, or {high:.2f} or less" in of.table(found)
    assert "∞" in [text.get_text() for text in found.plot().get_xticklabels()]
    pyplot.close("all")
    by_hand = difference.hypothesis("1 / b1")
    assert by_hand.frame[FIGURES[1:]].iloc[0].tolist() == [-np.inf, np.inf]
    assert "'nnt'" in by_hand


def test_a_posterior_inverts_its_mean_difference(posterior):
    difference = of.avg_comparisons(posterior, variables="arm")
    found = of.avg_comparisons(posterior, variables="arm", comparison="nnt")
    assert_allclose(found.frame.estimate, 1 / difference.frame.estimate)
    assert_allclose(found.draws(), 1 / difference.draws())


def test_a_posteriors_win_odds_are_the_mean_of_their_draws(posterior):
    chance = of.avg_comparisons(posterior, variables="arm", comparison="superiority").draws()
    found = of.avg_comparisons(posterior, variables="arm", comparison="win_odds")
    assert_allclose(found.frame.estimate, (chance / (1 - chance)).mean())


def test_refusals(crossed):
    with pytest.raises(of.OrdfitError, match="compare probabilities"):
        of.avg_comparisons(crossed, comparison="nnt", type="mean")
    with pytest.raises(of.OrdfitError, match="whole distributions"):
        of.avg_comparisons(crossed, comparison="win_odds", type="mean")
    with pytest.raises(of.OrdfitError, match="differences in probability"):
        of.avg_comparisons(crossed, comparison="nnt").pairs()
