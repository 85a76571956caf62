import pytest

import ordfit as of
from ordfit.cli import main


@pytest.mark.parametrize(
    ("formula", "flags", "options"),
    [
        (
            "y ~ x",
            "--strata stratum --cluster psu --fpc population --subset age>=18 --no-small-sample",
            {"strata": "stratum", "cluster": "psu", "fpc": "population", "subset": "age >= 18"}
            | {"small_sample": False},
        ),
        ("y ~ x", "--fpc 1000", {"fpc": 1000}),
        (
            "y ~ x",
            "--replicate-weights rep1,rep2:rep12 --replicates fay(0.3)",
            {"replicate_weights": "rep*", "replicates": ("fay", 0.3)},
        ),
        (
            "y ~ x + (1 | stratum/psu)",
            "--group-weights stratum=population --group-weights psu=1 --weight-scaling effective",
            {"group_weights": {"stratum": "population"}, "weight_scaling": "effective"},
        ),
    ],
)
def test_flags_reach_the_design(replicated, tmp_path, capsys, formula, flags, options):
    data, path = replicated("fay"), tmp_path / "survey.csv"
    data.to_csv(path, index=False)
    assert main(["fit", str(path), formula, "--sampling-weights", "w", *flags.split()]) == 0
    expected = of.fit(formula, data, sampling_weights="w", **options)
    assert capsys.readouterr().out == f"{expected.summary()}\n"


def test_advice_names_the_flag(households, tmp_path, capsys):
    households.to_csv(path := tmp_path / "survey.csv", index=False)
    assert main(["fit", str(path), "y ~ x + (1 | stratum)", "--sampling-weights", "w"])
    assert "--group-weights stratum=column" in capsys.readouterr().err
