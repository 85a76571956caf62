import io
import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.cli import main

FORMULA = "rating ~ temp + contact"
PROGRAM = [sys.executable, "-m", "ordfit"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def csv(capsys):
    def run(*arguments):
        assert main([*arguments, "--format", "csv"]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    return run


@pytest.fixture(scope="module")
def fit():
    return of.fit(FORMULA, of.example("wine"))


@pytest.mark.parametrize("name", ["wine", "housing", "pillok"])
def test_an_example_comes_with_a_command_that_works(name, capsys):
    assert main(["example", name, "--output", f"{name}.csv"]) == 0
    command = shlex.split(capsys.readouterr().err.partition("Try: ordfit ")[2])
    assert main(command) == 0
    assert "converged" in capsys.readouterr().out


def test_csv_and_json_hold_the_fits_numbers(wine, fit, csv, capsys):
    assert np.allclose(csv("fit", wine, FORMULA)["estimate"], fit.tidy()["estimate"])
    main(["fit", wine, FORMULA, "--format", "json"])
    assert json.loads(capsys.readouterr().out)["statistics"]["aic"] == pytest.approx(fit.aic)


@pytest.mark.parametrize("command", ["fit", "effects", "predict"])
def test_a_caution_goes_once_to_stderr_and_not_into_the_data(wine, command, capsys):
    assert main([command, wine, FORMULA, "--levels", "1,2,3,4,5,6", "--format", "csv"]) == 0
    out, error = capsys.readouterr()
    assert error.count("Nobody chose 6") == 1
    assert "Nobody" not in out


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        ("", lambda fit: of.avg_comparisons(fit)),
        (
            "--variables temp=warm,cold --categories bitter=4,5 --comparison ratio --by contact",
            lambda fit: of.avg_comparisons(
                fit,
                variables={"temp": ["warm", "cold"]},
                categories={"bitter": [4, 5]},
                comparison="ratio",
                by="contact",
            ),
        ),
        (
            "--kind predictions --at temp=warm --type mean --scores -2,-1,0,1,5",
            lambda fit: of.avg_predictions(
                fit, at={"temp": "warm"}, type="mean", scores=[-2, -1, 0, 1, 5]
            ),
        ),
        (
            "--kind means --variables temp,contact --type latent --pairs holm",
            lambda fit: of.marginal_means(fit, ["temp", "contact"], type="latent").pairs("holm"),
        ),
        ("--kind odds-ratios --level 0.9", lambda fit: of.odds_ratios(fit, level=0.9)),
    ],
)
def test_effects_are_the_verbs(wine, fit, csv, flags, call):
    found, figures = csv("effects", wine, FORMULA, *flags.split()), ["estimate", "conf_low"]
    assert np.allclose(found[figures], call(fit).frame[figures])


MEANS = "--kind means --variables temp,contact --type mean"


def means(fit):
    return of.marginal_means(fit, ["temp", "contact"], type="mean")


@pytest.mark.parametrize(
    ("flags", "call"),
    [
        (f"{MEANS} --ranks", lambda f: means(f).ranks()),
        (f"{MEANS} --pairs fdr --reverse-pairs", lambda f: means(f).pairs("fdr", reverse=True)),
        (
            f"{MEANS} --hypothesis b2>b1 --hypothesis -b3<-b1 --adjust holm",
            lambda f: means(f).hypothesis(["b2>b1", "b3>b1"], adjust="holm"),
        ),
        ("--kind coefficients --equivalence -2,2", lambda f: f.equivalence(-2, 2)),
        ("--kind coefficients --hypothesis temp[warm]>1", lambda f: f.hypothesis("temp[warm]>1")),
        ("--comparison nnt", lambda f: of.avg_comparisons(f, comparison="nnt")),
    ],
)
def test_conclusions_are_the_librarys(wine, fit, csv, flags, call):
    found = csv("effects", wine, FORMULA, *flags.split())
    expected = call(fit).frame
    assert list(found) == list(expected)
    figures = [name for name in ("p_value", "rank") if name in found]
    assert np.allclose(found[figures], expected[figures])
    assert np.allclose(abs(found.estimate), abs(expected.estimate))


def test_a_saved_model_predicts_each_row_of_a_new_file(wine, fit, csv):
    Path("new.csv").write_text("id,temp,contact\na,warm,no\nb,,yes\nc,cold,yes\n")
    csv("fit", wine, FORMULA, "--save", "model.json")
    found = csv("predict", "model.json", "--newdata", "new.csv")
    assert found["id"].tolist() == ["a", "b", "c"]
    expected = fit.predict(of.read("new.csv"))
    assert np.allclose(found[[f"P({k})" for k in range(1, 6)]], expected, equal_nan=True)
    assert csv("predict", wine, FORMULA, "--newdata", "new.csv").equals(found)
    assert "conf_low" in csv("predict", "model.json", "--newdata", wine, "--intervals")


def test_a_report_comes_from_a_model_saved_with_its_rows(wine):
    assert main(["fit", wine, FORMULA, "--save", "model.json", "--save-data"]) == 0
    assert main(["report", "model.json", "--output", "report.html"]) == 0
    assert "percentage points" in Path("report.html").read_text(encoding="utf-8")


def test_bayes_takes_its_seed_and_priors(wine, csv):
    flags = ["--bayes", "--seed", "3", "--draws", "500", "--chains", "2"]
    found = csv("fit", wine, FORMULA, *flags, "--priors", "temp[warm]=normal(0, 0.5)")
    options = {"seed": 3, "draws": 500, "chains": 2, "priors": {"temp[warm]": "normal(0, 0.5)"}}
    expected = of.bayes(FORMULA, of.example("wine"), **options).tidy()
    assert np.allclose(found["estimate"], expected["estimate"])


@pytest.mark.parametrize("levels", [[], ["--levels", "1,2,3,4,5"]])
def test_the_formula_names_the_stacked_column(csv, levels):
    long = of.example("wine").assign(item=[f"q{n % 8}" for n in range(72)])
    long.pivot(index="judge", columns="item", values="rating").to_csv("wide.csv")
    flags = ["--stack", "q*", "--person", "judge", *levels]
    found = csv("fit", "wide.csv", "score ~ (1 | person) + (1 | item)", *flags)
    expected = of.fit("rating ~ (1 | judge) + (1 | item)", long).tidy()
    assert np.allclose(found["estimate"], expected["estimate"], atol=1e-4)


@pytest.mark.parametrize("suffix", ["txt", "md", "html", "tex", "csv", "json", "docx"])
def test_the_extension_chooses_the_format(wine, suffix, capsys):
    assert main(["effects", wine, FORMULA, "--output", f"effects.{suffix}"]) == 0
    assert not capsys.readouterr().out
    assert (b"PK" if suffix == "docx" else b"warm") in Path(f"effects.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--output wine.csv", "is read by this command"),
        ("--save link.csv", "is read by this command"),
        ("--output a.json --save a.json", "also given to --output"),
        ("--output nowhere/a.csv", "no existing folder"),
        ("--output a.pdf", "extension"),
        ("--seed 1", "--seed goes with --bayes"),
        ("--bayes --firth", "--bayes does not take"),
        ("--save-data", "goes with --save"),
        ("--kind slopes --comparison ratio", "does not apply"),
        ("--kind odds-ratios --by temp", "--by does not apply"),
        ("--categories 4,5", "agree=4,5"),
    ],
)
def test_misuse_is_named_and_nothing_is_written(wine, flags, words, capsys):
    os.link(wine, "link.csv")
    before = Path(wine).read_bytes()
    assert main(["effects", wine, FORMULA, *flags.split()]) == 1
    assert words in capsys.readouterr().err
    assert Path(wine).read_bytes() == before
    assert sorted(os.listdir()) == ["link.csv", "wine.csv"]


def test_a_data_file_is_no_saved_model_and_a_saved_model_takes_no_link(wine, capsys):
    assert main(["fit", wine]) == 1
    assert "add a formula" in capsys.readouterr().err
    main(["fit", wine, FORMULA, "--save", "model.json"])
    assert main(["fit", "model.json", "--link", "probit"]) == 1
    assert "--link does not apply" in capsys.readouterr().err


def test_a_report_advises_in_flags(wine):
    assert main(["report", wine, "rating ~ temp", "--nominal", "~ temp", "-o", "page.html"]) == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "use --firth" in page
    assert "Python's" not in page
    assert "firth=True" not in page


@pytest.mark.parametrize(
    "model",
    [
        ["rating ~ temp + (temp | judge)"],
        ["rating ~ temp", "--cluster", "judge"],
        ["rating ~ temp", "--firth"],
    ],
)
def test_a_report_names_no_python_call(wine, model):
    assert main(["report", wine, *model, "-o", "page.html"]) == 0
    text = re.sub(r"(?s)<(style|svg).*?</\1>|<.*?>", "", Path("page.html").read_text("utf-8"))
    assert not re.findall(r"\b(?:of|fit)\.[a-z_]+|[a-z_]+(?:=|\(\))", text)


def test_a_terminal_that_lacks_a_label_shows_escapes():
    of.example("wine").rename(columns={"temp": "温度"}).to_csv("wine.csv", index=False)
    command = [*PROGRAM, "fit", "wine.csv", "rating ~ 温度"]
    narrow = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert rb"\u6e29" in subprocess.run(command, env=narrow, capture_output=True, check=True).stdout


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_during_the_imports_stops_quietly(wine):
    with subprocess.Popen(
        [sys.executable, "-X", "importtime", "-m", "ordfit", "fit", wine, FORMULA],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "numpy" in line)
        process.send_signal(signal.SIGINT)
        error = process.stderr.read()
    assert process.returncode == 130
    assert error.endswith("ordfit: stopped.\n")
    assert "Traceback" not in error
