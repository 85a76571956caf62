import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal

import ordfit as of

ENDS = ["conf_low", "conf_high"]


def implied(pairs, names):
    """The ranks that the significant pairs leave."""
    sure = pairs[pairs.p_value < 0.05]
    sides = [
        c.split(" - ")[:: int(np.sign(e))]
        for c, e in zip(sure.contrast, sure.estimate, strict=True)
    ]
    wins, losses = ([side[k] for side in sides] for k in range(2))
    return [[1 + losses.count(name), len(names) - wins.count(name)] for name in names]


def test_intervals_are_what_tukeys_pairs_leave(tested):
    means = of.marginal_means(tested, "g", type="latent")
    found = means.ranks().frame
    assert_array_equal(found["rank"], means.frame.estimate.rank(ascending=False))
    assert_array_equal(found[ENDS], implied(means.pairs().frame, list("abcdef")))
    assert found.conf_low.max() > 1
    assert means.ranks().shown.g.iloc[0] == "b"


def test_each_category_has_its_own_ranking(ratings):
    fit = of.fit("y ~ g + arm", ratings)
    found = of.marginal_means(fit, "g", by="arm").ranks()
    assert found.frame.groupby(["arm", "category"])["rank"].sum().tolist() == [21] * 8
    assert len(found.plot().axes) == 8
    pyplot.close("all")


def test_a_posteriors_intervals_hold_its_ranks_at_once(posterior):
    for means in (
        of.marginal_means(posterior, "g", type="mean"),
        of.avg_predictions(posterior, by="person", random="fitted", type="latent"),
    ):
        found, ranks = means.ranks().frame, means.draws().rank(axis=1, ascending=False).to_numpy()
        inside = (found.conf_low.to_numpy() <= ranks) & (ranks <= found.conf_high.to_numpy())
        assert inside.all(axis=1).mean() >= 0.95
        assert (found.conf_high - found.conf_low).min() < len(found) - 1


def test_groups_ranks_allow_for_the_errors_of_their_effects():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(200), 30)
    truth = rng.normal(0, 1.5, 200)
    y = np.searchsorted([-2, -0.7, 0.7, 2], truth[group] + rng.logistic(size=len(group)))
    fit = of.fit("y ~ 1 + (1 | rank)", {"y": y, "rank": group})
    result = of.avg_predictions(fit, by="rank", random="fitted", type="mean")
    found = result.ranks().frame
    assert found.rank_.tolist() == list(range(200))
    assert pd.Series(truth).rank(ascending=False).between(found.conf_low, found.conf_high).all()
    assert found.conf_low.max() > 100
    assert found.equals(result.ranks().frame)


def test_single_rows_go_by_their_groups_names(ratings):
    fit, rows = of.fit("y ~ 1 + (1 | g)", ratings), ratings[["g"]].drop_duplicates()
    assert of.predictions(fit, rows, random="fitted", type="mean").ranks().shown.g.iloc[0] == "b"


def test_equal_rows_share_a_rank(ratings):
    rows = pd.DataFrame({"g": ["a", "b", "a"]}, index=["one", "two", "three"])
    found = of.predictions(of.fit("y ~ g", ratings), rows, type="mean").ranks().frame
    assert found[["rank", *ENDS]].to_numpy().tolist() == [[2, 2, 3], [1, 1, 1], [2, 2, 3]]


def test_a_row_without_an_error_may_have_any_rank(ratings):
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ g", ratings.assign(y=ratings.y.where(ratings.g != "a", 3)))
    found = of.marginal_means(fit, "g", type="mean").ranks().frame.set_index("g")
    assert found.loc["a", ["rank", *ENDS]].tolist() == [1, 1, 6]
    assert found.conf_high.drop("a").min() >= 2


def test_the_leaderboard_runs_from_first_to_last(ratings):
    found = of.marginal_means(of.fit("y ~ g", ratings), "g", type="mean").ranks()
    scores, ranks = found.plot().axes
    assert [text.get_text() for text in scores.get_yticklabels()] == found.shown.g.tolist()
    assert_array_equal(ranks.lines[0].get_xdata(), np.arange(1, 7))
    assert "Rank" in found.plot(ax=pyplot.subplots()[1]).get_xlabel()
    pyplot.close("all")
