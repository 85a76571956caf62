import pandas as pd
import pytest

import ordfit as of
from ordfit.cli import main

FORMULA = "rating ~ temp + (1 | judge)"


def estimates(tmp_path, *arguments):
    assert not main([*arguments, "-o", str(tmp_path / "out.csv")])
    return pd.read_csv(tmp_path / "out.csv")["estimate"].to_numpy()


def test_validate_gives_the_librarys_figures(wine, tmp_path):
    data = of.example("wine")
    fit = of.fit(FORMULA, data)
    found = estimates(tmp_path, "validate", wine, FORMULA, "--resamples", "5", "--seed", "1")
    assert found == pytest.approx(of.validate(fit, draws=5, seed=1).frame["estimate"].to_numpy())
    found = estimates(tmp_path, "validate", wine, FORMULA, "--newdata", wine, "--random", "zero")
    assert found == pytest.approx(
        of.validate(fit, data, random="zero").frame["estimate"].to_numpy()
    )


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
def test_loo_leaves_out_groups(wine, tmp_path):
    found = estimates(tmp_path, "loo", wine, FORMULA, "--by", "judge", "--seed", "1")
    post = of.bayes(FORMULA, of.example("wine"), seed=1)
    assert found[0] == pytest.approx(of.loo(post, by="judge").elpd)
