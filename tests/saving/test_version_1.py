"""Files of version 1 open for ever, and give what they gave when they were written."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.saving import envelope
from ordfit.saving.records import KINDS

FOLDER = Path(__file__).with_name("version_1")
THEN = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", THEN["answers"])
def test_old_files_answer_as_they_did(name):
    model, then = of.load(FOLDER / f"{name}.json"), THEN["answers"][name]
    assert_allclose(model.predict(THEN["newdata"]), then["predictions"], atol=1e-6)
    assert_allclose(model.tidy()["std_error"].fillna(-1), then["std_error"], rtol=1e-9)
    assert model.formula in str(model.summary())


@pytest.mark.parametrize("name", THEN["answers"])
def test_what_is_written_today_has_the_same_fields_and_values(name, path):
    of.load(FOLDER / f"{name}.json").save(path, data=name == "rows")
    assert envelope.read(path) == envelope.read(FOLDER / f"{name}.json")


def test_every_kind_has_a_file():
    assert KINDS.keys() <= THEN["answers"].keys()


def test_the_likelihood_file_holds_the_figures_of_r():
    """Those of `clmm(rating ~ temp + contact + (1 | judge), data = wine, nAGQ = 10)`."""
    model = of.load(FOLDER / "likelihood.json")
    assert_allclose([*model.coef, model.loglik], [3.0619, 1.8334, -81.5325], atol=1e-3)
