import pytest

import ordfit as of


@pytest.fixture(scope="session")
def wine():
    return of.example("wine")


@pytest.fixture(scope="session")
def plain(wine):
    return of.bayes("rating ~ temp + contact", wine, seed=1)


@pytest.fixture(scope="session")
def judged(wine):
    return of.bayes("rating ~ temp + contact + (1 | judge)", wine, seed=1)


@pytest.fixture
def glance():
    """A run too short to trust, for what does not depend on its accuracy."""

    def run(*args, **options):
        with pytest.warns(of.OrdfitWarning):
            return of.bayes(*args, **{"draws": 30, "warmup": 40, "chains": 2, "seed": 1} | options)

    return run
