import pytest

import ordfit as of


@pytest.fixture
def wine(tmp_path):
    path = tmp_path / "wine.csv"
    of.example("wine").to_csv(path, index=False)
    return str(path)
