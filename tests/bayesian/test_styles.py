import numpy as np
import pytest
from numpy.testing import assert_allclose
from studies import styled_ratings

import ordfit as of

MODEL = {"formula": "y ~ x + (1 | p | person)", "scale": "~ f + (1 | p | person)"}
RUN = {"chains": 2, "draws": 400, "seed": 1, "target_accept": 0.9}
pytestmark = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")


@pytest.fixture(scope="module")
def data():
    return styled_ratings(people=60, items=20)


@pytest.fixture(scope="module")
def posterior(data):
    return of.bayes(data=data, **MODEL, **RUN)


def test_the_posterior_lies_around_the_maximum(posterior, data):
    maximum = of.fit(data=data, **MODEL)
    drawn, fitted = posterior.tidy(), maximum.tidy()
    assert ((drawn["estimate"] - fitted["estimate"]).abs() < 0.6 * fitted["std_error"]).all()
    assert_allclose(drawn["std_error"], fitted["std_error"], rtol=0.25)
    assert drawn["ess_bulk"].min() > 100
    new = data.head(3)
    for random in ("population", "fitted"):
        found, wanted = (fit.predict(new, random=random) for fit in (posterior, maximum))
        assert_allclose(found, wanted, atol=0.03)


def test_loo_sees_each_persons_scale(posterior, data):
    plain = of.bayes("y ~ x + (1 | person)", data, scale="~ f", **RUN)
    assert of.loo(posterior).elpd > of.loo(plain).elpd + 10


def test_a_scale_sd_has_a_prior_of_its_own(posterior):
    priors = {prior.term: prior.distribution for prior in posterior.priors}
    assert priors["scale(Intercept) | person"] == "student_t(3, 0, 0.5)"


def test_a_constant_offset_only_changes_the_unit(posterior, data):
    options = MODEL | {"scale": f"{MODEL['scale']} + offset(wide)"}
    wide = of.bayes(data=data.assign(wide=np.log(50)), **options, **RUN)
    first, second = posterior.tidy(), wide.tidy()
    latent = first["part"].isin(["threshold", "location"]) | first["term"].eq("Intercept | person")
    gaps = second["estimate"] / np.where(latent, 50, 1) - first["estimate"]
    assert (gaps.abs() < 0.4 * first["std_error"]).all()
    new = data.head(3).assign(wide=np.log(50))
    assert_allclose(wide.predict(new), posterior.predict(new), atol=0.02)
