from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from figures import ODD, drawn, faults, fitted, legend, shown_texts, words
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

import ordfit as of
from ordfit.render.figures import lettering, palette

PLOTS = {
    "counts": {},
    "predictors": {},
    "shares": {"by": "g", "kind": "diverging"},
    "probabilities": {},
    "effects": {},
    "coefficients": {},
    "residuals": {"against": "g"},
    "observed_expected": {"by": "g", "nsim": 10},
    "dichotomized": {},
    "latent": {"variables": "x", "by": "g"},
    "latent_density": {"by": "g"},
    "triptych": {"variable": "g"},
}


@pytest.mark.parametrize("name", PLOTS)
@pytest.mark.parametrize(("categories", "long"), [(2, False), (5, True), (11, True)])
def test_no_text_overlaps_or_is_cut_off(name, categories, long):
    fit = fitted(categories=categories, long=long)
    assert faults(getattr(of.plot, name)(fit, ax=Figure(), **PLOTS[name]).figure) == []


@pytest.mark.parametrize("name", ["counts", "shares", "effects", "latent", "probabilities"])
def test_texts_fit_on_the_users_own_axes(name):
    figure = Figure()
    getattr(of.plot, name)(fitted(long=True), ax=figure.subplots(), **PLOTS[name])
    assert figure.get_layout_engine() is None
    assert figure.get_size_inches().tolist() == matplotlib.rcParams["figure.figsize"]
    assert faults(figure) == []


def test_the_users_words_stay_text():
    ax, *_ = drawn(of.plot.latent, fitted(), "x", by="g", title="$a^$", labels={"x": "$\\no$"})
    assert legend(ax) == ODD
    texts = [text for text in shown_texts(ax.figure) if "$" in text.get_text()]
    assert sorted(words(texts)) == ["$5 to $10", "$\\no$", "$a^$"]
    assert not any(text.get_parse_math() for text in texts)


def test_labels_reach_values_and_cuts_and_colors_reach_marks():
    names = {1: "lo", 2: "hi", "y": "Answer"}
    (ax,) = drawn(of.plot.counts, fitted(categories=2), labels=names, colors=["red", "blue"])
    assert (words(ax.get_xticklabels()), ax.get_xlabel()) == (["lo", "hi"], "Answer")
    assert [to_hex(bar.get_facecolor()) for bar in ax.patches] == ["#ff0000", "#0000ff"]
    (ax,) = drawn(of.plot.cutpoints, fitted(categories=2), labels=names)
    assert words(ax.get_yticklabels()) == ["lo|hi"]


def test_axes_are_used_and_returned():
    figure = Figure(figsize=(9, 3))
    first, *others = figure.subplots(1, 3)
    assert of.plot.counts(fitted(), ax=first) is first
    assert of.plot.predictors(fitted(), ax=others) is figure
    assert [ax.get_xlabel() for ax in figure.axes] == ["y", "x", "g"]


def test_threads_draw_alike_and_nothing_global_changes():
    fit, figures, before = fitted(), pyplot.get_fignums(), dict(matplotlib.rcParams.copy())

    def picture(_):
        return words(shown_texts(of.plot.odds_ratios(fit).figure))

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(picture, range(3))
    assert "Odds ratio" in first
    assert others == [first, first]
    assert pyplot.get_fignums() == figures
    assert dict(matplotlib.rcParams.copy()) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colour": "red"}, "Did you mean 'colors'"),
        ({"ax": "left"}, "ax must be"),
        ({"ax": Figure().subplots(2), "by": "g"}, "3 panels, but ax holds 2"),
        ({"colors": ["red"], "ax": Figure()}, "5 colours"),
        ({"labels": ["a"]}, "labels must be a dict"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(of.OrdfitError, match=message):
        of.plot.counts(fitted(), **options)


@pytest.mark.parametrize("count", [2, 5, 11])
def test_ordered_colours_get_lighter(count):
    lightness = [np.dot(to_rgb(colour), (0.21, 0.72, 0.07)) for colour in palette.ordered(count)]
    assert (np.diff(lightness) > 0.03).all()


@given(st.text("aW $_|\\", min_size=1, max_size=90), st.floats(0.5, 3))
def test_wrapped_text_fits_and_loses_nothing_unless_it_says_so(text, room):
    wrapped = lettering.wrap(text, room)
    assert lettering.width(wrapped) <= room
    assert "…" in wrapped or "".join(wrapped.split()) == "".join(text.split())
