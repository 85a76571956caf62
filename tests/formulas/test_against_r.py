"""Columns against R's model.matrix, on fitted rows and on new ones."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ordfit.formulas import Blueprint, build_design

STORED = json.loads((Path(__file__).parent / "r" / "model_matrix.json").read_text())
ROWS = pd.DataFrame(STORED["rows"]).assign(y=[1, 2, 3] * 8, g=[1, 2] * 12)


def plain(label):
    return re.sub(r"[\[\]\s]", "", label).replace("True", "TRUE")


@pytest.mark.parametrize("case", STORED["cases"], ids=lambda c: f"{c['formula']} {c['contrasts']}")
def test_columns_equal_r(case):
    # Only a random term can go without an intercept.
    in_random = case["formula"].startswith("0") or case["formula"].endswith("- 1")
    formula = f"y ~ ({case['formula']} | g)" if in_random else f"y ~ {case['formula']}"
    design = build_design(formula, ROWS, contrasts=case["contrasts"])
    saved = design.blueprint.to_dict()
    blueprint = Blueprint.from_dict(json.loads(json.dumps(saved)))
    assert blueprint.to_dict() == saved == json.loads(json.dumps(saved))

    new = blueprint.encode(STORED["new"], groups=False)
    fitted, later = (m.random[0].z if in_random else m.location for m in (design.matrices, new))
    np.testing.assert_allclose(np.hstack([fitted[:, 3:20:4], later]), case["values"], 1e-9, 1e-11)
    part = blueprint.random[0].slopes if in_random else blueprint.location
    assert [plain(term.label) for term in part.terms] == [plain(t) for t in case["terms"]]
    if case["contrasts"] not in ("sum", "helmert"):
        assert [plain(name) for name in part.columns] == [plain(c) for c in case["columns"]]
