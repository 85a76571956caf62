import json
from pathlib import Path

import pytest

import ordfit as of


@pytest.fixture(scope="session")
def r():
    return json.loads((Path(__file__).parent / "r" / "reference.json").read_text())


@pytest.fixture(scope="session")
def wine():
    return of.example("wine")


@pytest.fixture(scope="session")
def uneven(wine):
    """The rows that reference.R keeps."""
    return wine.drop(index=[0, 1, 8, 16, 19, 32, 49])


@pytest.fixture(scope="session")
def plain(wine):
    return of.fit("rating ~ temp + contact", wine)


@pytest.fixture(scope="session")
def mixed(wine):
    return of.fit("rating ~ temp + contact + (1 | judge)", wine)
