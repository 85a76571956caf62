import json
from pathlib import Path

import pandas as pd
import pytest

R = Path(__file__).parent / "r"


@pytest.fixture(scope="session")
def r():
    return json.loads((R / "figures.json").read_text())


@pytest.fixture
def households():
    return pd.read_csv(R / "households.csv")


@pytest.fixture
def replicated(r, households):
    """The households with the columns `rep1`, `rep2`, … of one method."""

    def add(method):
        cell = (2 * households["stratum"] + households["psu"] - 3).to_numpy()
        each = (households["w"] * pd.Series(m)[cell].to_numpy() for m in r[method]["multipliers"])
        return households.assign(**{f"rep{k}": column for k, column in enumerate(each, 1)})

    return add
