import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def study():
    """Sixty simulated rows with a column of each kind."""
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "y": rng.integers(1, 6, 60),
            "x": rng.uniform(1, 9, 60),
            "a": list("pqr") * 20,
            "flag": rng.random(60) < 0.5,
            "k": rng.choice([1.0, 2.0, 10.0], 60),
            "school": np.repeat([3, 1, 2], 20),
            "room": list("AB") * 30,
        },
        index=range(100, 160),
    )
