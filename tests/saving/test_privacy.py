import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ordfit as of


def test_no_row_is_in_the_file_by_default(fit, path):
    fit.save(path)
    text = path.read_text()
    assert json.loads(text)["content"]["rows"] is None
    assert "case1" not in text
    assert "private remark" not in text


def test_the_file_does_not_grow_with_the_rows(study, path):
    """So no array has an entry for each row or cluster, not even with robust errors."""
    sizes = []
    for times in (1, 8):
        data = pd.concat([study] * times, ignore_index=True)
        of.fit("y ~ ns(x, 2) + kind", data, sampling_weights="w", cluster=data.index // 4).save(
            path
        )
        sizes.append(path.stat().st_size)
    assert abs(sizes[1] - sizes[0]) < 30


def test_only_the_models_columns_are_saved_unless_others_are_named(fits, reload):
    assert list(reload(fits("nested"), data=True).design.frame) == [
        *("y", "x", "kind", "person", "school")
    ]
    assert list(reload(fits("survey"), data="note").design.frame) == ["y", "x", "kind", "note"]


def test_a_categorical_does_not_name_people_who_were_left_out(study, path):
    data = study.astype({"person": "category"}).query("person != 'Person7'")
    of.fit("y ~ x + (1 | person)", data, nagq=1).save(path, data=True)
    assert "Person7" not in path.read_text()


def test_cautions_quote_no_row_and_no_cluster(study, path):
    data = study.assign(
        dose=study["w"].astype(str).mask(study.index.isin(study.index[5:45:4]), "lost"),
        person=study["person"].replace({"Person3": "PERSON4"}),
    )
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ x + dose", data, cluster="person")
    assert all(word in " ".join(fit.cautions) for word in ("case5", "PERSON4"))
    fit.save(path)
    assert not any(word in path.read_text() for word in ("case5", "PERSON4"))
    assert len(of.load(path).cautions) == len(fit.cautions)
    fit.save(path, data=True)
    assert of.load(path).cautions == fit.cautions


@pytest.mark.parametrize("name", ["nested", "bayes"])
def test_group_labels_can_be_left_out(fits, reload, path, study, name):
    fit = fits(name)
    loaded = reload(fit, group_labels=False)
    assert "Person" not in path.read_text()
    assert str(loaded.summary()) == str(fit.summary())
    before, after = (model.ranef()["estimate"].tolist() for model in (fit, loaded))
    assert before != after
    assert sorted(before) == sorted(after)
    assert_frame_equal(loaded.predict(study), fit.predict(study, random="population"))


def test_draws_of_effects_are_shuffled_with_their_means(fits, reload):
    loaded = reload(fits("bayes"), group_labels=False)
    means = loaded.uncertainty.effects[0].mean(axis=0)
    np.testing.assert_allclose(means, loaded.effects[0].estimate)


def test_labels_that_name_coefficients_cannot_be_left_out(study, path):
    with pytest.warns(of.OrdfitWarning):
        fit = of.fit("y ~ group + (1 | group:item)", study, nagq=1)
    with pytest.raises(of.OrdfitError, match="'group' cannot be left out"):
        fit.save(path, group_labels=False)
