"""ordfit in a notebook, and what importing it costs."""

import subprocess
import sys
from html.parser import HTMLParser

import pytest

import ordfit as of

NAME = "<b>warm & dry"
RESULTS = {
    "fit": lambda fit: fit,
    "summary": lambda fit: fit.summary(),
    "tidy": lambda fit: fit.tidy(),
    "predict": lambda fit: fit.predict(),
    "bootstrap": lambda fit: of.bootstrap(fit, 5, seed=1),
    "specify": lambda fit: of.specify("y ~ x", [1.0], [0.0]),
    "pairs": lambda fit: of.marginal_means(fit, "temp", type="mean").pairs(),
    "power": lambda fit: of.power(fit, nsim=20, seed=1),
    "r_squared": of.r_squared,
    **{
        name: getattr(of, name)
        for name in (
            *("predictions", "avg_predictions", "comparisons", "avg_comparisons", "datagrid"),
            *("slopes", "avg_slopes", "odds_ratios", "standardized", "anova", "drop1", "brant"),
            *("nominal_test", "scale_test", "aic_table", "collinearity", "compare_linear"),
            *("dichotomized", "observed_expected", "profile"),
        )
    },
}


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.opened, self.closed = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.opened.append(tag)

    def handle_endtag(self, tag):
        self.closed.append(tag)


@pytest.fixture(scope="module")
def wine():
    data = of.example("wine")
    return data.assign(temp=data["temp"].cat.rename_categories({"warm": NAME}))


def check_display(result):
    tags, text = Tags(result._repr_html_()), repr(result)
    assert tags.opened.count("table") == tags.closed.count("table") > 0
    assert not {"b", "script"} & set(tags.opened), "a label became markup"
    assert tags.opened.count("tr") < 130, "it would flood the page"
    assert "\n" in text
    assert "array(" not in text


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
@pytest.mark.parametrize("name", RESULTS)
def test_every_result_shows_as_a_table(wine, name):
    check_display(RESULTS[name](of.fit("rating ~ temp + contact + judge", wine)))


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
def test_bayesian_results_show_as_tables(wine):
    fit = of.bayes("rating ~ temp", wine, draws=100, chains=1, seed=1)
    for result in (fit, fit.prior_summary(), of.loo(fit), of.predictive_check(fit)):
        check_display(result)


def imported_by(code):
    script = f"import sys, ordfit as of; {code}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(run.stdout.split())


def test_importing_loads_nothing_heavy():
    assert not imported_by("dir(of)") & {"numpy", "pandas", "scipy", "numba", "matplotlib"}


def test_a_fit_loads_only_what_it_needs(tmp_path):
    path = str(tmp_path / "model.json")
    loaded = imported_by(
        f"of.fit('rating ~ temp', of.example('wine')).save({path!r}); str(of.load({path!r}))"
    )
    unneeded = {"scipy.stats", "scipy.optimize", "matplotlib", "sklearn", "nutpie", "joblib"}
    assert not loaded & unneeded
