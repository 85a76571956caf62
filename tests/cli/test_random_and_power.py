import io

import pandas as pd
import pytest

import ordfit as of
from ordfit.cli import main

MIXED = "rating ~ temp + contact + (1 | judge)"


def same(capsys, arguments, table):
    assert main([*arguments, "--format", "csv"]) == 0
    found, expected = pd.read_csv(io.StringIO(capsys.readouterr().out)), table.to_pandas()
    assert list(found) == list(expected)
    numbers = list(expected.select_dtypes("number"))
    pd.testing.assert_frame_equal(found[numbers], expected[numbers], check_dtype=False, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        ("slopes", of.slope_test),
        ("drop", lambda fit: of.drop1(fit, random=True)),
        ("components", of.principal_components),
    ],
)
def test_random_gives_the_librarys_tables(capsys, wine, kind, call):
    same(capsys, ["random", wine, MIXED, "--kind", kind], call(of.fit(MIXED, of.example("wine"))))
