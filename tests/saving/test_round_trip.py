import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ordfit as of


def same(first, second):
    assert_frame_equal(pd.DataFrame(first), pd.DataFrame(second), check_exact=True)


def check_alike(loaded, fit, newdata):
    assert type(loaded) is type(fit)
    assert str(loaded.summary()) == str(fit.summary())
    same(loaded.tidy(), fit.tidy())
    same(loaded.thresholds, fit.thresholds)
    same(loaded.predict(newdata), fit.predict(newdata))
    rule = {"x": 0.1} if "twin" not in fit.formula else "kind"
    answers = (of.avg_comparisons(f, variables=rule, newdata=newdata) for f in (loaded, fit))
    frames = [answer.to_pandas() for answer in answers]
    if fit.form.model.continuous:  # Its covariance is smoothed when it is saved without rows.
        same(*(frame["estimate"] for frame in frames))
        assert_frame_equal(*frames, rtol=1e-2)
    else:
        same(*frames)
    if fit.effects:
        same(loaded.ranef(), fit.ranef())


def test_a_loaded_model_answers_as_before(fit, reload, study):
    loaded = reload(fit)
    assert loaded.design is None
    check_alike(loaded, fit, study.iloc[1:9])


def test_fits_survive_pickling(fit, reload, study):
    for original in (fit, reload(fit)):
        check_alike(pickle.loads(pickle.dumps(original)), fit, study.iloc[1:9])


def test_saving_a_loaded_model_gives_the_same_file(fit, reload, path):
    for data in {False, fit.design is not None}:
        loaded = reload(fit, data=data)
        first = path.read_bytes()
        loaded.save(path, data=data)
        assert path.read_bytes() == first


def test_rows_come_back_when_asked_for(fit, reload):
    if fit.design is None:
        with pytest.raises(of.OrdfitError, match="holds no rows"):
            reload(fit, data=True)
        return
    loaded = reload(fit, data=True)
    same(loaded.predict(), fit.predict())
    same(of.avg_predictions(loaded).to_pandas(), of.avg_predictions(fit).to_pandas())
    for name in ("y", "weights", "sampling_weights", "cluster", "strata"):
        np.testing.assert_array_equal(getattr(loaded.design, name), getattr(fit.design, name))


def test_a_column_of_0_and_1_is_still_known_as_one(fits, reload, study):
    fit, treated = fits("slopes"), study[study["treated"] == 1]
    for verb in (
        of.odds_ratios,
        lambda f: of.avg_comparisons(f, variables="treated", newdata=treated),
    ):
        assert str(verb(reload(fit))) == str(verb(fit))


def test_refits_work_on_saved_rows(fits, reload):
    fit = fits("plain")
    same(of.drop1(reload(fit, data=True)).to_pandas(), of.drop1(fit).to_pandas())


def test_other_columns_keep_their_values_and_types(reload, study):
    count = len(study)
    others = {
        "when": pd.date_range("2020-01-01", periods=count),
        "long": pd.array([2**62 + 1, None] * (count // 2), dtype="Int64"),
        "grade": pd.Categorical(["b", None] * (count // 2), ["c", "b", "a"], ordered=True),
        "text": ['é\n"', None] * (count // 2),
        "small": np.arange(count, dtype=np.float32),
    }
    data = study.assign(**others).set_index(["school", "item"], append=True)
    loaded = reload(of.fit("y ~ x + flag", data), data=list(others))
    same(loaded.design.frame, data[["y", "x", "flag", *others]])


def test_calls_that_need_rows_ask_for_them(fits, reload):
    loaded = reload(fits("plain"))
    for call in (loaded.predict, loaded.residuals, lambda: of.avg_predictions(loaded)):
        with pytest.raises(of.OrdfitError, match=r"newdata.*data=True"):
            call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": True}, "no option 'rows'"),
        ({"data": "nope"}, "no column 'nope'"),
        ({"data": None}, "data must be True, False"),
        ({"data": []}, "empty list"),
        ({"data": pd.DataFrame({"x": [1]})}, "not DataFrame"),
        ({"group_labels": "no"}, "True or False"),
        ({"data": True, "group_labels": False}, "rows name their groups"),
    ],
)
def test_a_refused_save_leaves_the_old_file(fits, path, options, message):
    path.write_text("old")
    with pytest.raises(of.OrdfitError, match=message):
        fits("plain").save(path, **options)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
