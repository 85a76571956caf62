import pytest

import ordfit as of
from ordfit.cli import main
from ordfit.cli.output import read_labels

FORMULA = "rating ~ temp + contact"
FLAGS = ["--label", "temp=Heat", "--label", "temp[warm]=Warm"]


def test_flags_give_the_librarys_tables_and_sentences(capsys, wine):
    fit, labels = of.fit(FORMULA, of.example("wine")), {"temp": "Heat", "temp[warm]": "Warm"}
    assert main(["fit", wine, FORMULA, "--style", "apa", *FLAGS]) == 0
    assert capsys.readouterr().out == of.table(fit, style="apa", labels=labels).render("text")
    assert main(["effects", wine, FORMULA, "--type", "mean", "--sentences", *FLAGS]) == 0
    said = of.sentence(of.avg_comparisons(fit, type="mean"), "temp", labels=labels)
    assert "Heat (Warm - cold)" in said
    assert said in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--label", "tmp=Heat"], "Did you mean 'temp'"),
        (["--label", "temp"], "takes a name and words"),
        ([*FLAGS, "--format", "csv"], "keeps the data's names"),
    ],
)
def test_bad_labels_are_refused(capsys, wine, flags, words):
    assert main(["effects", wine, FORMULA, *flags]) != 0
    assert words in " ".join(capsys.readouterr().err.split())


def test_levels_and_words_may_hold_an_equals_sign():
    assert read_labels(["age[>=65]=Age = 65+"]) == {"age[>=65]": "Age = 65+"}
