"""Files of version 2 open for ever, and give what they gave when they were written."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.saving.records import KINDS

FOLDER = Path(__file__).with_name("version_2")
THEN = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", THEN["answers"])
def test_files_answer_as_they_did(name):
    model, then = of.load(FOLDER / f"{name}.json"), THEN["answers"][name]
    assert_allclose(model.predict(THEN["newdata"]), then["predictions"], atol=1e-6)
    for column in ("std_error", "conf_low"):
        assert_allclose(model.tidy()[column].fillna(-1), then[column], rtol=1e-7)
    assert model.formula in str(model.summary())


def test_every_kind_has_a_file():
    assert KINDS.keys() <= THEN["answers"].keys()
