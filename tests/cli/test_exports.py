"""From a survey's export to a fit: describing, renaming, reference levels and ticked options."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ordfit as of
from ordfit.cli import main

OPTIONS = ["Books, in print", "Radio", "TV"]
COLUMNS = ["media_Books_in_print", "media_Radio", "media_TV"]
RNG = np.random.default_rng(0)
TICKED = RNG.random((120, 3)) < 0.5
ANSWERED = TICKED.any(axis=1)
PLAIN = pd.DataFrame(
    {
        "How good, all in all?": np.digitize(TICKED[:, 2] + RNG.logistic(size=120), [0, 1]),
        "Your age": RNG.choice(["Under 18", "18-64", "65+"], 120),
        "Q3": RNG.choice(["a", "b"], 120),
    }
)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export()


def export(joint=";", options=OPTIONS):
    cells = [joint.join(np.array(options)[row]) for row in TICKED]
    PLAIN.assign(media=cells).to_csv("export.csv", index=False)


def run(capsys, *arguments):
    assert main([*arguments, "--format", "csv"]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def check_ticks(data):
    found = data[data.attrs["ticks"]["media"]]
    assert ((found == "yes").to_numpy() == TICKED).all()
    assert (found.notna().all(axis=1) == ANSWERED).all()


@pytest.mark.parametrize("joint", [";", "; ", ",", ", ", "|"])
def test_options_in_one_cell(joint):
    export(joint)
    check_ticks(data := of.read("export.csv", ticks="media"))
    assert data.attrs["ticks"] == {"media": COLUMNS}


@pytest.mark.parametrize("joint", [";", ","])
def test_codes_in_one_cell(joint):
    export(joint, ["1", "2", "10"])
    check_ticks(of.read("export.csv", ticks="media"))


@pytest.mark.parametrize(
    ("yes", "no"), [(OPTIONS, ""), ("1", ""), ("1", "0"), ("Checked", "Unchecked")]
)
def test_a_column_for_each_option(yes, no):
    boxes = pd.DataFrame(np.where(TICKED, yes, no), columns=["Q5_1", "Q5_2", "Q5_3"])
    PLAIN.join(boxes[ANSWERED]).to_csv("export.csv", index=False)
    for columns in ("4:6", "Q5_*", [4, "Q5_2:Q5_3"]):
        check_ticks(of.read("export.csv", ticks={"media": columns}))
    data = of.read("export.csv", ticks={"media": "4:6"}, none_ticked=True)
    assert (data.iloc[~ANSWERED, -3:] == "no").all(axis=None)
    assert ("columns 4 to 6" in of.describe("export.csv")) == (yes is OPTIONS)


def test_options_that_differ_in_signs_stay_apart_and_misspelt_ones_are_refused():
    export(options=["C", "C#", "C++"])
    check_ticks(data := of.read("export.csv", ticks="media"))
    assert data.attrs["ticks"]["media"] == ["media_C", "media_C_sharp", "media_C_plus_plus"]
    export(options=["TV", "tv.", "Radio"])
    with pytest.raises(of.OrdfitError, match="differ only in letter case"):
        of.read("export.csv", ticks="media")


def test_describe(capsys):
    found = run(capsys, "describe", "export.csv", "--rename", "2=age").set_index("column")
    assert found["number"].tolist() == [1, 2, 3, 4]
    counts = PLAIN["Your age"].value_counts()
    bands = "; ".join(f"{band} ({counts[band]})" for band in ("Under 18", "18-64", "65+"))
    assert found.loc["age", ["wording", "answers"]].tolist() == ["Your age", bands]
    assert found.loc["media", "missing"] == (~ANSWERED).sum()
    assert f"Radio ({TICKED[:, 1].sum()})" in found.loc["media", "answers"]
    assert main(["describe", "export.csv"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "--rename 1=new_name" in text
    assert "--ticks new_name=4" in text


def test_describe_takes_any_column():
    odd = {"a": [[1], None], "b": [np.nan] * 2, "c": pd.to_datetime(["2020-01-01"] * 2), 3: [1, 2]}
    assert of.describe(pd.DataFrame(odd)).frame["missing"].tolist() == [1, 2, 0, 0]


FLAGS = ("--rename", "How good*=y", "--rename", "2=age,Q3=g", "--ticks", "media")


@pytest.mark.parametrize("scheme", ["treatment", "sum"])
def test_the_flags_give_the_fit_of_tidy_data(capsys, scheme):
    more = ("--reference", "age=18-64", "--contrasts", scheme, "--na", "age=65+")
    found = run(capsys, "fit", "export.csv", "y ~ age + g + media", *FLAGS, *more)
    tidy = PLAIN.set_axis(["y", "age", "g"], axis=1)
    tidy[COLUMNS] = np.where(TICKED, "yes", "no")
    contrasts = dict.fromkeys(["g", *COLUMNS], scheme) | {"age": (scheme, "18-64")}
    wanted = of.fit("y ~ .", tidy[ANSWERED].query("age != '65+'"), contrasts=contrasts).tidy()
    assert found["term"].tolist() == wanted["term"].tolist()
    assert_allclose(found["estimate"], wanted["estimate"], 1e-6)


def test_new_rows_have_other_columns_and_fewer_options(capsys):
    pd.DataFrame({"media": ["TV", "Radio;TV"], "Your age": "65+"}).to_csv("new.csv", index=False)
    found = run(capsys, "predict", "export.csv", "y ~ age + media", *FLAGS, "--newdata", "new.csv")
    fit = of.fit("y ~ age + media", of.read("export.csv", rename={1: "y", 2: "age"}, ticks=4))
    rows = dict(zip(COLUMNS, ["no", ["no", "yes"], "yes"], strict=True), age="65+")
    assert_allclose(found.filter(like="P("), fit.predict(pd.DataFrame(rows)), 1e-6)


def test_ticks_survive_stacking_and_unsplit_ones_bring_a_caution():
    long = of.stack(of.read("export.csv", ticks="media"), "How*")
    assert list(of.fit("response ~ `media`", long).coef.index) == [f"{n}[yes]" for n in COLUMNS]
    with pytest.warns(of.OrdfitWarning, match="ticks='media'"):
        of.fit("y ~ media", of.read("export.csv", rename={1: "y"}))


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rename", "9=x"], "numbered from 1 to 4"),
        (["--rename", "Q4=x"], "No column matches 'Q4'"),
        (["--rename", "*a*=x"], "matches 3 columns"),
        (["--rename", "2=Q3"], "Two columns would be called 'Q3'"),
        (["--rename", "Q3"], "OLD=NEW"),
        (["--rename", "Q3=a", "--rename", "3=b"], "renamed twice"),
        (["--ticks", "2:3"], "--ticks media=2:3"),
        (["--ticks", "x=2:3"], "is no box to tick"),
        (["--none-ticked"], "goes with --ticks"),
        (["--reference", "Q3=c"], "no level 'c'"),
    ],
)
def test_a_wrong_flag_names_its_fault(capsys, flags, words):
    assert main(["fit", "export.csv", "y ~ Q3", "--rename", "1=y", *flags]) == 1
    assert words in capsys.readouterr().err
