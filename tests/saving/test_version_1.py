"""Files of version 1 open for ever, and give what they gave when they were written."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.saving import envelope, migration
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
def test_migration_gives_what_is_written_today(name, path):
    model = of.load(FOLDER / f"{name}.json")
    model.save(path, data=name == "rows")
    (old, then), (new, now) = envelope.read(FOLDER / f"{name}.json"), envelope.read(path)
    then = migration.from_version_1(then)
    assert (old, new) == (1, 2)
    if name == "continuous":  # Saving smooths its covariance.
        assert_allclose(of.load(path).uncertainty.root, model.uncertainty.root, atol=1e-3)
        for content in (then, now):
            del content["fit"]["uncertainty"]["large_sample"]["root"]
    assert now == then


def test_every_kind_has_a_file():
    assert KINDS.keys() <= THEN["answers"].keys()


def test_the_likelihood_file_holds_the_figures_of_r():
    """Those of `clmm(rating ~ temp + contact + (1 | judge), data = wine, nAGQ = 10)`."""
    model = of.load(FOLDER / "likelihood.json")
    assert_allclose([*model.coef, model.loglik], [3.0619, 1.8334, -81.5325], atol=1e-3)
