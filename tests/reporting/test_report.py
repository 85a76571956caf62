import html
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import ordfit as of

WINE = of.example("wine").assign(age=np.random.default_rng(1).normal(40, 10, 72))


def simulated(rows=400, cuts=(-1, 0, 1), spread=0.0):
    rng = np.random.default_rng(2)
    x = rng.normal(size=rows)
    latent = x + rng.logistic(size=rows) * np.exp(spread * x)
    return pd.DataFrame({"x": x, "latent": latent, "y": np.digitize(latent, cuts)})


def quiet(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", of.OrdfitWarning)
        return of.fit(*arguments, **options)


@pytest.fixture
def words(tmp_path):
    def read(fit):
        page = of.report(fit, tmp_path / "report.html").read_text(encoding="utf-8")
        return html.unescape(re.sub(r"<[^>]*>", "", page.partition("<body>")[2]))

    return read


def test_the_page_gives_the_librarys_figures(words):
    data = WINE.assign(age=WINE["age"].mask(WINE.index < 2))
    fit = of.fit("rating ~ temp * contact + age + (1 | judge)", data)
    text = words(fit)
    change = of.avg_comparisons(fit, variables="temp").frame["estimate"]
    for expected in (
        "2 with missing values (age: 2)",
        "random intercepts by judge",
        "P(Yi ≤ k) = F(τk − ηi)",
        f"{fit.coef['temp[warm]']:.3f}",
        f"for “cold”, a gap of {100 * change[3:].sum():.0f} points",
        f"+{100 * change[4]:.1f}",
        f"{of.scale_test(fit).frame['statistic'][0]:.2f}",
        "temp and contact together",
        f"ordfit {of.__version__}",
        "McCullagh, P. (1980)",
    ):
        assert expected in text
    assert "Firth" not in text


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (
            lambda: of.fit("rating ~ temp", WINE, family="sequential", link="cloglog"),
            "its link is cloglog",
        ),
        (lambda: of.fit("rating ~ temp", WINE, family="adjacent"), "neighbouring"),
        (lambda: quiet("rating ~ temp", WINE, scale="~ temp", nominal="~ contact"), "log si ="),
        (lambda: of.fit("rating ~ contact", WINE, sampling_weights="age"), "Brant, R. (1990)"),
        (lambda: of.fit("rating ~ temp", WINE, firth=True), "Firth, D. (1993)"),
        (lambda: quiet("rating ~ top", WINE.assign(top=WINE["rating"] > 4)), "no finite maximum"),
        (lambda: of.fit("rating ~ 1", WINE), "no predictors"),
        (lambda: of.fit("latent ~ x", simulated()), "The mean answer is"),
        (lambda: of.fit("y ~ x", simulated(cuts=[0])), "there is one cut"),
        (
            lambda: of.fit("y ~ x", simulated(spread=0.8)),
            "The spread of the answers varies with x.",
        ),
        (lambda: of.bayes("rating ~ temp + (1 | judge)", WINE, seed=1), "The chains agree"),
        (lambda: of.specify("y ~ x", {"x": 1}, [-1, 1]), "specified, not fitted"),
    ],
)
def test_every_kind_of_fit_is_served(words, make, expected):
    assert expected in words(make())


def test_a_large_fit_says_what_was_left_out(words, monkeypatch):
    monkeypatch.setattr("ordfit.reporting.budget._MOST_ROWS", 300)
    monkeypatch.setattr("ordfit.reporting.budget._EACH_CHECK", 1)
    text = words(of.fit("y ~ x", simulated()))
    assert "random sample of 300 of the 400 rows" in text
    assert "Run of.nominal_test(fit)" in text


def test_no_row_or_group_is_named_even_by_a_caution(words):
    names = "secret" + WINE["judge"].astype(str)
    data = WINE.assign(judge=names.mask(WINE.index == 0, "SECRET1")).set_axis(names + "row")
    fit = quiet("rating ~ (1 | judge)", data, nominal="~ age + contact")
    assert "SECRET1" in " ".join(fit.cautions)
    text = words(fit)
    assert "differ only in letter case" in text
    assert "secret" not in text.lower()


def incomes(kind):
    """A study in which the first participant's 987,654 stands out."""
    data, rng = simulated(201), np.random.default_rng(4)
    own = {
        "spread": rng.uniform(9000, 60000, 201).round(),
        "mostly zero": np.where(np.arange(201) < 30, rng.uniform(9000, 60000, 201).round(), 0),
        "few": np.arange(201) % 4 * 1000.0,
        "two": np.full(201, 1000.0),
    }[kind]
    return data.assign(income=np.r_[987654, own[1:]], b=np.arange(201) % 2)


@pytest.mark.parametrize("kind", ["spread", "mostly zero", "few", "two"])
@pytest.mark.parametrize("formula", ["y ~ income * b", "income ~ x"])
def test_nobody_s_own_value_is_written_or_drawn(words, monkeypatch, formula, kind):
    from matplotlib.figure import Figure

    data, reach, save = incomes(kind), [0.0], Figure.savefig

    def watch(figure, *arguments, **options):
        reach.extend(max(*ax.get_xlim(), *ax.get_ylim()) for ax in figure.axes)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", watch)
    text = words(quiet(formula, data)).replace(",", "")
    counts = data["income"].value_counts()
    own = {f"{value:.0f}" for value in counts.index[counts < 5] if value % 100}
    assert not own & set(re.findall(r"(?<![\d.])\d+", text))
    assert max(reach) < 200_000


def test_a_posterior_s_thresholds_name_nobody_s_value(words):
    data = simulated(201).assign(y=lambda d: np.r_[7.53125, d.y[1:]])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", of.OrdfitWarning)
        fit = of.bayes("y ~ x", data, draws=40, seed=1)
    assert "7.53125" not in words(fit)


def test_a_reversed_scale_is_reported_the_right_way_round(words):
    text = words(of.fit("y ~ x", simulated(), reverse=True))
    for expected in (
        "at or above each",
        "P(Yi ≥ k)",
        "means lower categories",
        "highest to lowest",
    ):
        assert expected in text
    assert "share answering 2 or 3" in text
    assert "higher categories" not in text


def test_a_failure_leaves_the_old_page_and_no_figure_open(tmp_path, monkeypatch):
    from matplotlib import pyplot

    fit, path, figures = of.fit("rating ~ temp", WINE), tmp_path / "r.html", pyplot.get_fignums()
    before = of.report(fit, path).read_bytes()
    assert pyplot.get_fignums() == figures
    monkeypatch.setattr("ordfit.reporting.web.safe", lambda text: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        of.report(fit, path)
    assert path.read_bytes() == before
    with pytest.raises(of.OrdfitError, match=r"must end in \.html"):
        of.report(fit, tmp_path / "data.csv")
