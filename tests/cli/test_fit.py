import subprocess
import sys

import pytest
from studies import styled_ratings

import ordfit as of
from ordfit.cli import main

FORMULA = "rating ~ temp + contact + (1 | judge)"


def test_the_command_prints_the_librarys_summary(wine):
    command = [sys.executable, "-m", "ordfit", "fit", wine, FORMULA]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == f"{of.fit(FORMULA, of.example('wine')).summary()}\n"


def test_flags_reach_the_model(wine, capsys):
    flags = "--link probit --threshold equidistant --nagq 1 --levels 5,4,3,2,1 --scale ~temp"
    assert main(["fit", wine, FORMULA, *flags.split()]) == 0
    options = {"link": "probit", "threshold": "equidistant", "nagq": 1, "scale": "~ temp"}
    expected = of.fit(FORMULA, of.example("wine"), reverse=True, **options)
    assert capsys.readouterr().out == f"{expected.summary()}\n"


def test_a_random_scale_is_fitted_saved_and_read(tmp_path, capsys):
    data, file, saved = styled_ratings(people=90), tmp_path / "styles.csv", tmp_path / "fit.json"
    data.to_csv(file, index=False)
    formula, scale = "y ~ f + (1 | p | person)", "~ (1 | p | person)"
    assert main(["fit", str(file), formula, "--scale", scale, "--save", str(saved)]) == 0
    assert capsys.readouterr().out == f"{of.fit(formula, data, scale=scale).summary()}\n"
    assert main(["effects", str(saved), "--newdata", str(file)]) == 0
    assert "random effects of person are integrated over" in " ".join(
        capsys.readouterr().out.split()
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rating ~ tmp"], "Did you mean 'temp'?"),
        (["rating ~ temp +"], "rating ~ temp +"),
        (["temp ~ contact"], "--levels cold,warm"),
        (["rating ~ temp", "--lnk", "probit"], "--link"),
        (["rating ~ temp", "--nagq", "many"], "nagq must be"),
    ],
)
def test_an_error_is_one_message_and_a_failing_status(wine, capsys, arguments, words):
    assert main(["fit", wine, *arguments]) != 0
    out, error = capsys.readouterr()
    assert not out
    assert words in error
    assert "Traceback" not in error


def test_an_interrupt_stops_quietly(wine, capsys, monkeypatch):
    def interrupted(*args, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("ordfit.fitting.api.estimate", interrupted)
    assert main(["fit", wine, FORMULA]) == 130
    assert capsys.readouterr().err == "ordfit: stopped.\n"


def test_long_work_shows_progress(wine, capsys, monkeypatch):
    monkeypatch.setattr("ordfit.runtime.progress.PATIENCE", 0.0)
    assert main(["fit", wine, FORMULA]) == 0
    assert "Fitting" in capsys.readouterr().err
