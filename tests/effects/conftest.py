import numpy as np
import pandas as pd
import pytest

import ordfit as of


@pytest.fixture(scope="session")
def study():
    """Simulated ratings by 30 people, with a random intercept and slope."""
    rng, count = np.random.default_rng(3), 600
    person = np.arange(count) % 30
    data = pd.DataFrame(
        {
            "x": rng.normal(size=count),
            "age": rng.uniform(20, 80, count).round(),
            "g": rng.choice(["a", "b", "c"], count, p=[0.5, 0.3, 0.2]),
            "d": rng.integers(0, 2, count),
            "person": person,
        }
    )
    own = rng.normal(size=(2, 30))[:, person]
    latent = (0.8 + 0.7 * own[1]) * data.x + 0.02 * (data.age - 50) + (data.g == "b") + own[0]
    data["z"] = latent + rng.logistic(size=count)
    return data.assign(y=1 + np.searchsorted([-1.5, 0, 1.5], data.z))


@pytest.fixture(scope="session")
def plain(study):
    return of.fit("y ~ x * g + age + d", study)


@pytest.fixture(scope="session")
def mixed(study):
    return of.fit("y ~ x + g + (1 + x | person)", study, nagq=1)
