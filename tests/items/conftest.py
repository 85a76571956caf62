from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ordfit as of


@pytest.fixture(scope="package")
def wide():
    """Items of 2 to 7 categories. q2 lacks the lowest answer, and q6 a middle one."""
    data = pd.read_csv(Path(__file__).parent / "r" / "questionnaire.csv")
    rng = np.random.default_rng(0)
    total = data.mean(axis=1)
    return data.assign(
        x=(total - total.mean() + rng.normal(0, 2, len(data))).round(2),
        arm=rng.choice(["a", "b"], len(data)),
    )


@pytest.fixture(scope="package")
def long(wide):
    return of.stack(wide, "q1:q6", response="y").dropna()


@pytest.fixture(scope="package")
def graded(long):
    return of.fit("y ~ x + arm + (1 | person)", long, thresholds_by="item", scale="~ item")
