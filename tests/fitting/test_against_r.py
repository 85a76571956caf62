import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ordfit as of

FOLDER = Path(__file__).parent / "r"
CASES = json.loads((FOLDER / "figures.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['formula']} {case['options']}")
def test_fit_gives_the_figures_of_r(case):
    fit = of.fit(
        case["formula"],
        pd.read_csv(FOLDER / "simulated.csv"),
        **case["options"],
        small_sample=False,
    )
    table, count = fit.tidy(), len(case["estimate"])
    # clmm optimises and differences its objective numerically, so it has fewer digits right.
    tolerance = 2e-3 if "sd" in case else 1e-5
    assert fit.converged
    assert_allclose(fit.loglik, case["loglik"], atol=tolerance)
    assert_allclose(table["estimate"][:count], case["estimate"], atol=tolerance)
    if "std_error" in case:
        assert_allclose(table["std_error"][:count], case["std_error"], rtol=tolerance)
    if "sd" in case:
        assert_allclose(table.query("part == 'sd'")["estimate"], case["sd"], atol=tolerance)
