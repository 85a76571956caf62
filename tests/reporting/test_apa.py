"""APA style, sentences, and several results in one table."""

import re

import numpy as np
import pytest
from scipy import stats

import ordfit as of

WINE = of.example("wine")
FORMULA = "rating ~ temp + contact"


@pytest.fixture(scope="module")
def plain():
    return of.fit(FORMULA, WINE)


@pytest.fixture(scope="module")
def clustered():
    return of.fit(FORMULA, WINE, cluster="judge")


def test_a_fit_in_apa_style(plain):
    table = of.table(plain, style="apa", labels={"temp": ("Heat", {"cold": "Cold"})})
    # R's clm gives 2.5031 (0.5287), z = 4.735; and 1.5278 (0.4766), z = 3.205, p = 0.00135.
    assert "Heat Cold ref. warm 2.50 0.53 [1.47, 3.54] 4.73 < .001" in table
    assert "yes 1.53 0.48 [0.59, 2.46] 3.21 .001" in table
    assert "<i>z</i>" in table.to_html()
    assert r"\quad Cold" in table.to_latex()
    assert "*Note.* Cumulative" in table.to_markdown()
    assert "temp[cold]" not in set(table.to_pandas()["term"])
    assert "ref." not in of.table(plain, references=False)


def test_each_fit_shows_its_own_reference(plain):
    other = of.fit(FORMULA, WINE, contrasts={"temp": "warm"})
    assert "temp[cold] ref. -2.50 temp[warm] 2.50 ref." in of.table(
        plain, other, uncertainty="none", p_values=False
    )
    assert "no for contact" in of.table(of.fit("rating ~ temp", WINE, nominal="~ contact"))
    assert "ref." not in of.table(of.fit(FORMULA, WINE, contrasts="sum"))


@pytest.mark.parametrize(("digits", "decimals"), [(2, 2), (None, 4)])
def test_a_column_has_one_number_of_decimals(digits, decimals):
    fit = of.fit(FORMULA + " + x", WINE.assign(x=1000 * np.sin(np.arange(72))))
    for source in (fit, of.avg_comparisons(fit, type="latent")):
        table = of.table(source, digits=digits, uncertainty="both", p_values=False)
        body = table.to_text().split("\n--")[1]
        assert {len(own) for own in re.findall(r"\d\.(\d+)", body)} == {decimals}
        assert not re.search(r"-0\.0+\b", body)


def test_statistics_are_those_of_the_tests(clustered):
    tidy = clustered.tidy().set_index("term").loc[clustered.coef.index]
    assert np.allclose(of.odds_ratios(clustered).statistics, tidy["statistic"])
    means = of.avg_predictions(clustered, variables=["temp", "contact"], type="mean")
    claims = clustered.hypothesis(["temp[warm] > 1", "temp[warm] < 1"], adjust="holm")
    for result in (means.pairs(), claims):
        assert np.allclose(result.statistics, result.frame.eval("estimate / std_error"))
    change = of.avg_comparisons(clustered, type="mean")
    found = change.frame
    assert np.allclose(
        change.equivalence(-1, 1).statistics, found.eval("(estimate - 1) / std_error")
    )
    assert np.allclose(
        change.equivalence(1, 9).statistics, found.eval("(estimate - 1) / std_error")
    )


def test_a_reader_can_recompute_each_p_value(plain, clustered):
    tails = {
        "z": lambda x: 2 * stats.norm.sf(abs(x)),
        "t": lambda x, df: 2 * stats.t.sf(abs(x), df),
        "F": stats.f.sf,
        "χ²": stats.chi2.sf,
    }
    seen = set()
    for fit in (plain, clustered):
        sources = (fit, of.anova(fit), of.avg_comparisons(fit), of.odds_ratios(fit))
        for line in "\n".join(of.sentence(own, digits=6) for own in sources).splitlines():
            found = re.search(r" (z|t|F|χ²)(?:\((.*)\))? = (\S+), p ([<=]) (\.\d+)\.$", line)
            symbol, dfs, value, sign, p = found.groups("")
            given = map(float, [value.replace("−", "-"), *filter(None, dfs.split(", "))])
            again = tails[symbol](*given)
            assert (
                again < float(p) * 1.1 if sign == "<" else np.isclose(again, float(p), 0.04, 1e-6)
            )
            seen.add(symbol)
    assert seen == set(tails)


def test_sentences(plain):
    assert of.sentence(plain, "temp") == (
        "The coefficient of temp (warm vs. cold) was 2.50, SE = 0.53, 95% CI [1.47, 3.54], "
        "z = 4.73, p < .001."
    )
    assert of.sentence(plain, "temp", odds_ratios=True) == of.sentence(of.odds_ratios(plain), 1)
    pairs = of.avg_predictions(plain, variables=["temp", "contact"], type="mean").pairs()
    assert of.sentence(pairs, 1).endswith("(Tukey-adjusted).")
    assert "(one-sided)" in of.sentence(plain.hypothesis("temp[warm] > 1"))
    marked = of.sentence(plain, "temp", labels={"temp": "<b>"}, format="html")
    assert "&lt;b&gt;" in marked
    assert "<i>SE</i>" in marked
    assert "(corrected)" in of.sentence(of.drop1(of.fit("rating ~ (1|judge)", WINE), random=True))
    for which, words in (("tmp", "Did you mean"), (0, "from 1 to"), ({"x": 1}, "Unknown column")):
        with pytest.raises(of.OrdfitError, match=words):
            of.sentence(plain, which)


def test_a_posterior_has_no_p_value():
    said = of.sentence(of.bayes(FORMULA, WINE, seed=1), "temp")
    assert re.search(r"posterior mean .* SD = .* 95% CrI .* probability of direction > .999", said)


def test_tests_take_the_labels_of_their_model(clustered):
    table = of.table(of.anova(clustered), style="apa", labels={"temp": "Heat", "rating": "Taste"})
    t = clustered.tidy().set_index("term")["statistic"]["temp[warm]"]
    assert f"F df1 df2 p {'-' * 32} Heat {t**2:.2f} 1 8 < .001" in table


def test_results_stand_beside_each_other(plain):
    results = {
        "All": of.avg_predictions(plain),
        "Warm": of.avg_predictions(plain, at={"temp": "warm"}),
    }
    table = of.table(results)
    for name, own in results.items():
        assert np.array_equal(table.frame[f"{name}: conf_low"], own.frame["conf_low"])
    assert "Warm: Predictors: temp at warm" in table
    assert table.to_text().count("Averaged over") == 1


def test_rows_line_up_by_their_keys(plain):
    other = of.odds_ratios(of.fit("rating ~ contact", WINE))
    found = of.table(other, of.odds_ratios(plain)).frame.set_index("term")
    assert found["Result 2: estimate"].to_dict() == pytest.approx(np.exp(plain.coef).to_dict())
    assert np.isnan(found["Result 1: estimate"]["temp[warm]"])


def test_results_stand_under_each_other(plain):
    results = {name: of.avg_predictions(plain, variables=name) for name in ("temp", "contact")}
    table = of.table(results, uncertainty="none")
    expected = np.concatenate([own.frame["estimate"] for own in results.values()])
    assert np.array_equal(table.frame.filter(like="estimate").to_numpy().ravel(), expected)
    assert "contact: yes " + " ".join(f"{p:.2f}" for p in expected[-5:]) in table
    with pytest.raises(of.OrdfitError, match="do not line up"):
        of.table(results, across="result")


def test_word_has_italics_indents_and_plain_text(plain, tmp_path):
    docx = pytest.importorskip("docx")
    of.table(plain, style="apa", labels={"warm": "<w:b/> & co"}).save(tmp_path / "t.docx")
    rows = docx.Document(tmp_path / "t.docx").tables[0].rows
    cells = {cell.text: cell.paragraphs[0] for row in rows for cell in row.cells}
    assert cells["p"].runs[0].italic
    assert cells["<w:b/> & co"].paragraph_format.left_indent
