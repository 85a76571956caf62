"""The iterative factorisation, against dense algebra and against the blocked one."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from studies import RANDOM, array_study, numerical_jacobian

import ordfit as of
from ordfit import limits
from ordfit.core.estimation import estimate, profile
from ordfit.core.integration import beliefs, choice, coarse, graph, marginal, scalar_messages
from ordfit.core.integration.cholesky import BlockedStructure, blocked_structure
from ordfit.core.integration.iterative import IterativeStructure, iterative_structure
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.rows import Groups
from ordfit.runtime import threads

ROWS, RATERS, ITEMS = 16_000, 1600, 400


def terms(*designs, seed=0):
    """Random terms from each one's codes, or from its codes and width."""
    rng, found = np.random.default_rng(seed), []
    for design in designs:
        codes, width = design if isinstance(design, tuple) else (design, 1)
        levels, codes = np.unique(codes, return_inverse=True)
        z = np.vstack([np.ones(len(codes)), rng.normal(0, 0.5, (width - 1, len(codes)))])
        found.append(Groups(codes.astype(np.int32), z, len(levels)))
    return tuple(found)


def codes(name, seed=0):
    rng = np.random.default_rng(seed)
    rater, item, other = (rng.integers(top, size=ROWS) for top in (RATERS, ITEMS, 200))
    fours = np.arange(ROWS) // 4
    strays = np.where(rng.random(ROWS) < 0.03, other, rater)
    return {
        "crossed": [rater, item],
        "slopes": [(rater, 2), (item, 2)],
        "small factor": [rater, item, other % 6],
        "small enclosing factor": [rater, item, item % 6],
        "three factors": [rater, item, other],
        "models": [rater[fours], item[fours], 4 * item[fours] + np.arange(ROWS) % 4],
        "pairs": [rater[fours], item[fours], (rater * ITEMS + item)[fours]],
        "communities": [rater, item // 10 * 10 + strays % 10],
        "batches": [rater[fours] // 4, np.arange(ROWS) // 12 * 4 + np.arange(ROWS) % 4],
        "one slope": [rater, (item % 100, 2)],
        "band": [rater, (rater // 4 + other % 8) % ITEMS],
    }[name]


SPARSE = ["crossed", "slopes", "small factor", "small enclosing factor", "three factors"]
SPARSE += ["models", "pairs", "communities", "batches"]


def factorised(structure, seed=0, **options):
    w = np.random.default_rng(seed).uniform(0.1, 0.4, (1, 1, structure.z.shape[1]))
    return structure.factorise(structure.z[None], w, **options)


def variances(random, structure, found):
    """For each term, the diagonal of H⁻¹."""
    diagonal = structure.places[np.equal(*np.triu_indices(len(structure.z)))]
    spans = zip(random, structure.spans, strict=True)
    return [found.inverse()[diagonal[span, groups.one_row_each()]] for groups, span in spans]


def true_error(random, structure, found):
    exact = blocked_structure(random)
    pairs = zip(
        variances(random, exact, factorised(exact)),
        variances(random, structure, found),
        strict=True,
    )
    return max(abs((v - own).sum()) / np.sqrt(2 * np.square(1 - v).sum()) for v, own in pairs)


def dense_curvature(structure, a, w):
    dense = np.zeros((len(a), a.shape[2], structure.effects))
    np.put_along_axis(dense, structure.index.T[None].astype(int), a.swapaxes(1, 2), axis=2)
    return np.eye(structure.effects) + np.einsum("pij,pqi,qik->jk", dense, w, dense, optimize=True)


@pytest.mark.parametrize("random", RANDOM)
@pytest.mark.parametrize("on_scale", [0, 1])
@pytest.mark.parametrize("small", [0, 5])
def test_solves_are_exact_and_the_gradient_is_that_of_the_value(random, on_scale, small):
    model, rows, parameters = array_study("cumulative", "logit", random=random, on_scale=on_scale)
    structure = iterative_structure(rows.random, small)
    objective = LaplaceLikelihood(model, rows, structure, tolerance=1e-11, slack=0.0)
    point = objective.at(parameters)
    slopes = numerical_jacobian(lambda p: objective.at(p, point).value, parameters)
    assert_allclose(point.gradient, slopes, rtol=1e-6, atol=1e-6)
    _, a, at, found, _ = point.state
    inverse = np.linalg.inv(dense_curvature(structure, a, at.rows.w))
    vectors = np.random.default_rng(0).normal(size=(11, structure.effects))
    vectors[3] = 0.0
    assert_allclose(found.solve(vectors[0]), inverse @ vectors[0], atol=1e-9)
    assert_allclose(found.solve(vectors[0], start=vectors[1]), inverse @ vectors[0], atol=1e-8)
    assert_allclose(found.solve_all(vectors), vectors @ inverse, atol=1e-9)
    assert_allclose(found.inverse_products(vectors), vectors @ inverse @ vectors.T, atol=1e-8)


@pytest.mark.parametrize("width", [1, 3])
def test_small_factors_beside_one_large_one_are_exact(width):
    rng = np.random.default_rng(1)
    person, item, day = (rng.integers(top, size=600) for top in (100, 9, 4))
    structure = iterative_structure(terms((person, width), (item, width), day))
    w = rng.uniform(0.1, 2.0, (1, 1, 600))
    found, dense = (
        structure.factorise(structure.z[None], w),
        dense_curvature(structure, structure.z[None], w),
    )
    assert_allclose(2 * found.half_log_determinant(), np.linalg.slogdet(dense)[1])
    j, k = (structure.index[side] for side in np.triu_indices(len(structure.z)))
    assert_allclose(found.inverse()[structure.places], np.linalg.inv(dense)[j, k], atol=1e-9)


@pytest.mark.parametrize("name", SPARSE)
def test_sparse_designs_are_close_to_the_exact_factorisation(name):
    random = terms(*codes(name))
    structure, exact = iterative_structure(random), blocked_structure(random)
    found, wanted = factorised(structure), factorised(exact)
    assert found.half_log_determinant() == pytest.approx(wanted.half_log_determinant(), abs=0.5)
    for own, true in zip(
        variances(random, structure, found), variances(random, exact, wanted), strict=True
    ):
        assert_allclose(own, true, rtol=0.05)
    assert max(true_error(random, structure, found), found.error()) < 0.02


@pytest.mark.parametrize("cube", [300, 0])
@pytest.mark.parametrize("name", [*SPARSE, "band"])
def test_the_inverse_is_the_derivative_of_the_log_determinant(name, cube, monkeypatch):
    monkeypatch.setattr(coarse, "_CUBE_PER_ROW", cube)
    structure, rng = iterative_structure(terms(*codes(name))), np.random.default_rng(2)
    z, w, change = structure.z, rng.uniform(0.1, 0.4, (1, 1, ROWS)), rng.uniform(size=ROWS)
    found = structure.factorise(z[None], w)
    up, down = (
        structure.factorise(z[None], w + step * change, found.guesses) for step in (1e-5, -1e-5)
    )
    j, k = np.triu_indices(len(z))
    h = (np.where(j == k, 1, 2)[:, None] * found.inverse()[structure.places] * z[j] * z[k]).sum(0)
    slope = (up.half_log_determinant() - down.half_log_determinant()) / 1e-5
    assert slope == pytest.approx(h @ change, rel=1e-7)


def test_a_warm_start_changes_nothing_but_the_work():
    structure = iterative_structure(terms(*codes("small factor")))
    near, cold = factorised(structure, seed=1), factorised(structure)
    near.inverse(1e-2)
    assert_allclose(factorised(structure, near=near.guesses).inverse(), cold.inverse(), atol=1e-9)


@pytest.mark.parametrize("name", ["crossed", "models", "one slope", "small factor"])
@pytest.mark.parametrize("unrolled", [False, True])
def test_scalar_messages_are_the_general_ones(name, unrolled, monkeypatch):
    monkeypatch.setattr(scalar_messages, "_MANY_CELLS", 0 if unrolled and name != "models" else 1e9)
    paired, values, *_ = factorised(iterative_structure(terms(*codes(name))))._system
    assert paired.singles.stop
    found, wanted = (
        beliefs.propagate(own, values, None, 1e-12)
        for own in (paired, replace(paired, singles=slice(0, 0)))
    )
    assert found.log_determinant == pytest.approx(wanted.log_determinant, abs=1e-8)
    assert_allclose(found.inverse, wanted.inverse, atol=1e-10)


def test_an_indefinite_curvature_is_refused():
    structure = iterative_structure(terms(*codes("crossed")))
    for w in (-1.0, -0.022):  # The second leaves each group's own curvature positive, or nearly.
        assert structure.factorise(structure.z[None], np.full((1, 1, ROWS), w)) is None
    assert structure.factorise(structure.z[None], np.full((1, 1, ROWS), -0.005)) is not None


def test_a_design_of_short_loops_is_found_out_and_factorised_exactly():
    random = terms(*codes("band"))
    structure = iterative_structure(random)
    found = factorised(structure)
    assert found.error() == pytest.approx(true_error(random, structure, found), rel=0.5)
    assert isinstance(choice.find_structure(random, quick_tail=100), BlockedStructure)
    assert isinstance(choice.find_structure(terms(*codes("crossed")), 100), IterativeStructure)


def study(name, categories=4):
    rng, columns = np.random.default_rng(5), dict(zip("abc", codes(name), strict=False))
    columns = {key: own[0] if isinstance(own, tuple) else own for key, own in columns.items()}
    x = rng.normal(size=ROWS)
    latent = 0.5 * x + rng.logistic(size=ROWS)
    for own in columns.values():
        own = np.unique(own, return_inverse=True)[1]
        effects = rng.normal(0, [[1.0], [0.5 * (name == "slopes")]], (2, own.max() + 1))[:, own]
        latent += effects[0] + effects[1] * x
    y = np.digitize(latent, np.linspace(-2, 2, categories - 1))
    side = "1 + x" if name == "slopes" else "1"
    formula = "y ~ x + " + " + ".join(f"({side} | {key})" for key in columns)
    return formula, pd.DataFrame({"y": y, "x": x, **columns})


def go_iterative(monkeypatch):
    monkeypatch.setattr(marginal, "structure_of", lambda rows: iterative_structure(rows.random))


@pytest.mark.parametrize("name", ["crossed", "slopes", "small factor", "models"])
@pytest.mark.parametrize("nagq", [1, "auto"])
def test_a_fit_does_not_jump_where_the_method_changes(name, nagq, monkeypatch):
    exact = of.fit(*study(name), nagq=nagq)
    go_iterative(monkeypatch)
    fit = of.fit(*study(name), nagq=nagq)
    assert fit.converged
    assert 1e-6 < abs(fit.loglik - exact.loglik) < 0.3
    found, wanted = fit.tidy(), exact.tidy()
    assert (abs(found["estimate"] - wanted["estimate"]) < 0.02 * wanted["std_error"]).all()
    assert_allclose(found["std_error"], wanted["std_error"], rtol=0.01)
    for own, true in zip(fit.effects, exact.effects, strict=True):
        assert_allclose(own.estimate, true.estimate, atol=0.01)
        assert_allclose(own.std_error, true.std_error, rtol=0.03)


@pytest.mark.parametrize("nagq", [1, "auto"])
def test_threads_and_lean_states_change_no_result(nagq, monkeypatch):
    go_iterative(monkeypatch)
    fits = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        fits.append(of.fit(*study("crossed"), nagq=nagq).tidy()[["estimate", "std_error"]])
    assert_array_equal(*fits)
    monkeypatch.setattr(Structure, "huge", True)
    lean = of.fit(*study("crossed"), nagq=nagq).tidy()[["estimate", "std_error"]]
    assert_allclose(lean, fits[0], rtol=1e-4, atol=1e-6)


def test_the_order_and_the_memory_of_many_rows_change_no_result(monkeypatch):
    go_iterative(monkeypatch)
    formula, data = study("crossed")
    options = {"nagq": 1, "small_sample": False}
    wanted = of.fit(formula, data, **options)
    monkeypatch.setattr(choice, "_CACHED_ROWS", 0)
    monkeypatch.setattr(choice, "QUICK_TAIL", 100)
    monkeypatch.setattr(estimate, "_LONG", 0)
    monkeypatch.setattr(graph, "_BAND_BITS", 5)
    order = choice.local_order(terms(*codes("crossed")))
    assert_array_equal(data["a"].to_numpy()[order], np.sort(data["a"]))
    found = of.fit(formula, data, **options)
    assert_allclose(found.coef, wanted.coef, atol=1e-6)
    assert_allclose(found.tidy()["std_error"], wanted.tidy()["std_error"], rtol=1e-4)
    assert_allclose(found.effects[0].estimate, wanted.effects[0].estimate, atol=1e-5)


def test_a_profile_of_many_rows_is_close_to_that_by_propagation(monkeypatch):
    formula, data = study("crossed", categories=6)
    fit, made, around = of.fit(formula, data[data["a"] < 400]), [], profile.around_maximum
    terms = ["x", "sd(Intercept | a)"]
    wanted = of.profile(fit, terms, level=0.95, steps=1).to_pandas()
    monkeypatch.setattr(profile, "_MANY_ROWS", 0)
    monkeypatch.setattr(profile, "around_maximum", lambda *at: made.append(around(*at)) or made[0])
    found = of.profile(fit, terms, level=0.95, steps=1).to_pandas()
    assert made[0] is not None
    errors = fit.tidy().set_index("term")["std_error"][wanted["term"]].to_numpy()
    assert (abs(found["value"] - wanted["value"]) < 0.1 * errors).all()
    assert_allclose(found["signed_root"], wanted["signed_root"], atol=0.01)


def test_separate_communities_are_fitted_exactly_in_sections(monkeypatch):
    formula, data = study("crossed")
    data["b"] = data["b"] // 40 * 40 + data["a"] % 40
    monkeypatch.setattr(marginal, "_SECTION_TAIL", 10_000)
    whole, sections, section = of.fit(formula, data, nagq=1), [], marginal._section
    monkeypatch.setattr(marginal, "_SECTION_TAIL", 50)
    monkeypatch.setattr(marginal, "_section", lambda *given: sections.append(1) or section(*given))
    split = of.fit(formula, data, nagq=1)
    assert len(sections) > 1
    assert split.loglik == pytest.approx(whole.loglik, abs=1e-6)
    assert_allclose(split.tidy()["std_error"], whole.tidy()["std_error"], rtol=1e-4)
    assert_allclose(split.effects[1].estimate, whole.effects[1].estimate, atol=1e-4)


def test_too_many_pairs_of_effects_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "EFFECT_PAIRS", 3 * ROWS - 1)
    with pytest.raises(of.OrdfitError, match="48,000 pairs of random effects; the limit is 47,999"):
        choice.find_structure(terms(*codes("crossed")), quick_tail=100)


def test_a_rough_approximation_is_said_and_saved(monkeypatch, tmp_path):
    formula, data = study("crossed")
    go_iterative(monkeypatch)
    assert 0 < of.fit(formula, data, nagq=1).diagnosis.determinant_error < 0.01
    rng = np.random.default_rng(1)
    data["b"] = (data["a"] + rng.integers(4, size=ROWS)) % RATERS
    effects = rng.normal(0, 2, (2, RATERS))
    data["y"] = np.digitize(
        effects[0, data["a"]] + effects[1, data["b"]] + rng.logistic(size=ROWS), [-2, 0, 2]
    )
    with pytest.warns(of.OrdfitWarning, match="SDs may be off by about"):
        fit = of.fit(formula, data, nagq=1)
    fit.save(tmp_path / "fit.json")
    assert (
        of.load(tmp_path / "fit.json").diagnosis.determinant_error
        == fit.diagnosis.determinant_error
    )


@pytest.mark.parametrize("link", ["logit", "cauchit"])
def test_a_curvature_that_may_be_indefinite_gives_the_exact_methods_likelihood(link):
    model, rows, parameters = array_study(
        "cumulative", link, count=ROWS, random="crossed", on_scale=1
    )
    rater, item = codes("crossed")
    rows = replace(rows, random=terms((rater // 4, 2), (item, 2)))
    exact, found = (
        LaplaceLikelihood(model, rows, build(rows.random)).at(parameters)
        for build in (blocked_structure, iterative_structure)
    )
    assert found.value == pytest.approx(exact.value, abs=0.3)
    assert_allclose(found.gradient, exact.gradient, atol=0.5)
