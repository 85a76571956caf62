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


def test_power_plans_two_arms_without_a_file(capsys):
    flags = ["--control", "2,5,3", "--odds-ratio", "1.5,2", "--target", "0.9"]
    same(capsys, ["power", *flags], of.power(control=[2, 5, 3], odds_ratio=[1.5, 2], target=0.9))


def test_power_simulates_from_a_pilot(capsys, wine):
    fit = of.fit(MIXED, of.example("wine"))
    table = of.power(fit, {"judge": [8, 12]}, coef={"temp[warm]": 1}, nsim=5, seed=2)
    flags = ["--sizes", "judge=8,12", "--coef", "temp[warm]=1", "--nsim", "5", "--seed", "2"]
    same(capsys, ["power", wine, MIXED, *flags], table)


@pytest.mark.parametrize(
    ("flags", "said"), [([], "--odds-ratio"), (["--sizes", "1.5"], "whole numbers")]
)
def test_power_names_the_flag_at_fault(capsys, flags, said):
    assert main(["power", *flags]) != 0
    assert said in capsys.readouterr().err
