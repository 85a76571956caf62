"""The simulated studies of `calibration.py`. In each, every null hypothesis is true."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit, ndtr

import ordfit as of
from ordfit.reporting.checks import run_checks
from ordfit.reporting.subject import Subject

CUTS = [-2, -0.7, 0.7, 2]
Errors = dict[str, float]
"""For each call that a study makes: whether it erred, or the share of its intervals that did."""
Fitter = Callable[..., Any]
Study = Callable[[Generator, Fitter], Errors]


class Scenario(NamedTuple):
    study: Study
    share: float = 1.0
    """Of `--studies`; slow scenarios run fewer."""
    band: tuple[float, float] = (3.0, 6.0)


def answers(rng: Generator, eta: Any, cuts: Any = CUTS, scale: Any = 1.0) -> np.ndarray:
    return 1 + np.searchsorted(cuts, eta + scale * rng.logistic(size=len(eta)))


def row(table: Any, term: str) -> pd.Series:
    frame = table if isinstance(table, pd.DataFrame) else table.to_pandas()
    return frame[frame["term"] == term].iloc[0]


def rejects(table: Any, term: str) -> bool:
    return not row(table, term)["p_value"] >= 0.05


def misses(table: Any, truth: Any) -> float:
    return float(np.mean(~((table["conf_low"] <= truth) & (truth <= table["conf_high"]))))


def between_groups(
    rng: Generator, fit: Fitter, groups: int, each: Any, cuts: Any = CUTS, sd: float = 1.0
) -> Errors:
    g = np.repeat(np.arange(groups), each)
    y = answers(rng, sd * rng.normal(size=groups)[g], cuts)
    model = fit("y ~ x + (1 | g)", {"g": g, "x": g % 2, "y": y})
    mean = of.avg_comparisons(model, variables="x", type="mean")
    tables = {"tidy": model.tidy(), "drop1": of.drop1(model), "verb": mean}
    return {call: rejects(table, "x") for call, table in tables.items()}


def random_slope(rng: Generator, fit: Fitter, groups: int, each: int) -> Errors:
    g, x = np.repeat(np.arange(groups), each), np.resize([-0.5, 0.5], groups * each)
    y = answers(rng, rng.normal(size=groups)[g] + 1.5 * rng.normal(size=groups)[g] * x)
    return {"tidy": rejects(fit("y ~ x + (1 + x | g)", {"g": g, "x": x, "y": y}).tidy(), "x")}


def between_items(rng: Generator, fit: Fitter, people: int, items: int) -> Errors:
    person, item = np.divmod(np.arange(people * items), items)
    y = answers(rng, rng.normal(size=people)[person] + 0.7 * rng.normal(size=items)[item])
    model = fit(
        "y ~ x + (1 | person) + (1 | item)", {"person": person, "item": item, "x": item % 2, "y": y}
    )
    return {"tidy": rejects(model.tidy(), "x")}


def group_level_factor(rng: Generator, fit: Fitter, groups: int, levels: int) -> Errors:
    g = np.repeat(np.arange(groups), 20)
    data = {"g": g, "a": pd.Categorical(g % levels), "y": answers(rng, rng.normal(size=groups)[g])}
    mixed, clustered = fit("y ~ a + (1 | g)", data), fit("y ~ a", data, cluster="g")
    return {"mixed": rejects(of.anova(mixed), "a"), "clustered": rejects(of.anova(clustered), "a")}


def few_clusters(rng: Generator, fit: Fitter, clusters: int, treated: int) -> Errors:
    g = np.repeat(np.arange(clusters), 25)
    data = {"g": g, "x": 1 * (g < treated), "y": answers(rng, rng.normal(size=clusters)[g])}
    return {"tidy": rejects(fit("y ~ x", data, cluster="g").tidy(), "x")}


def survey(rng: Generator, fit: Fitter, strata: int, levels: int) -> Errors:
    psu = np.repeat(np.arange(2 * strata), 40)
    data = {
        "psu": psu,
        "stratum": psu // 2,
        "w": rng.lognormal(0, 0.4, len(psu)),
        "x": rng.normal(size=len(psu)),
    }
    data |= {"a": pd.Categorical(rng.integers(levels, size=len(psu)))}
    data["y"] = answers(rng, 0.4 * rng.normal(size=2 * strata)[psu])
    model = fit("y ~ x + a", data, sampling_weights="w", strata="stratum", cluster="psu")
    return {"tidy": rejects(model.tidy(), "x"), "anova": rejects(of.anova(model), "a")}


def spread(rng: Generator, fit: Fitter, groups: int, sd: float, bootstrap: bool = False) -> Errors:
    g = np.repeat(np.arange(groups), 10)
    model = fit(
        "y ~ x + (1 | g)", {"g": g, "x": g % 2, "y": answers(rng, sd * rng.normal(size=groups)[g])}
    )
    table = (of.bootstrap(model, 200, seed=1, jobs=1) if bootstrap else model).tidy()
    errors = {"sd": misses(table[table["part"] == "sd"], sd)}
    return errors | {"slope": misses(table[table["term"] == "x"], 0.0)} if bootstrap else errors


def each_group(rng: Generator, fit: Fitter, groups: int, each: int) -> Errors:
    g, x = np.repeat(np.arange(groups), each), np.resize([-0.5, 0.5], groups * each)
    level, slope = rng.normal(size=groups), 0.5 + rng.normal(size=groups)
    model = fit("y ~ x + (1 + x | g)", {"g": g, "x": x, "y": answers(rng, level[g] + slope[g] * x)})
    grid = pd.DataFrame({"g": np.arange(groups), "x": 0.0})
    above = of.predictions(model, grid, random="fitted", type="exceedance", values=[3]).to_pandas()
    effect = of.avg_comparisons(
        model, variables={"x": [-0.5, 0.5]}, by="g", type="latent", random="fitted"
    )
    return {
        "prediction": misses(above, expit(level - CUTS[2])),
        "effect": misses(effect.to_pandas().sort_values("g"), slope),
    }


def parallel_odds(rng: Generator, fit: Fitter, rows: int, categories: int) -> Errors:
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    data["y"] = answers(
        rng, data.to_numpy() @ [0.8, -0.5, 0], np.linspace(-2.5, 2.5, categories - 1)
    )
    return {"brant": rejects(of.brant(fit("y ~ a + b + c", data)), "all")}


def continuous_quantile(rng: Generator, fit: Fitter, rows: int, q: float) -> Errors:
    x = rng.normal(size=rows)
    model = fit("y ~ x", {"x": x, "y": np.exp((x + rng.logistic(size=rows)) / 2)})
    found = of.predictions(model, pd.DataFrame({"x": [1.5]}), type="quantile", q=[q]).to_pandas()
    return {"quantile": misses(found, np.exp((1.5 + np.log(q / (1 - q))) / 2))}


def crossed_slopes(rng: Generator, fit: Fitter, people: int, items: int) -> Errors:
    """x varies within both people and items, and its effect varies among both."""
    person, item = np.divmod(np.arange(people * items * 2) // 2, items)
    x = np.resize([-0.5, 0.5], len(item))
    level, slope = (
        rng.normal(0, 1.0, (2, people))[:, person] + rng.normal(0, 0.8, (2, items))[:, item]
    )
    data = {"person": person, "item": item, "x": x, "y": answers(rng, level + slope * x)}
    return {"tidy": rejects(fit("y ~ x + (1 + x | person) + (1 + x | item)", data).tidy(), "x")}


def factor_slopes(rng: Generator, fit: Fitter, groups: int, levels: int) -> Errors:
    g, a = np.divmod(np.arange(groups * levels * 15) // 15, levels)
    y = answers(rng, rng.normal(size=groups)[g] + rng.normal(size=(groups, levels))[g, a])
    model = fit("y ~ a + (1 + a | g)", {"g": g, "a": pd.Categorical(a), "y": y}, nagq=1)
    return {"anova": rejects(of.anova(model), "a"), "drop1": rejects(of.drop1(model), "a")}


def nested(rng: Generator, fit: Fitter, schools: int, rooms: int) -> Errors:
    room = np.repeat(np.arange(schools * rooms), 10)
    school = room // rooms
    eta = rng.normal(0, 0.8, schools)[school] + rng.normal(0, 0.6, schools * rooms)[room]
    data = {"school": school, "room": room, "x": school % 2, "w": room % 2, "y": answers(rng, eta)}
    table = fit("y ~ x + w + (1 | school/room)", data).tidy()
    return {"of schools": rejects(table, "x"), "of rooms": rejects(table, "w")}


def other_family(rng: Generator, fit: Fitter, groups: int, family: str) -> Errors:
    g = np.repeat(np.arange(groups), 20)
    cuts = np.array([-1.0, 0.0, 1.0]) - 0.7 * rng.normal(size=(groups, 1))[g]
    if family == "sequential":
        y = np.cumprod(rng.random(cuts.shape) > expit(cuts), axis=1).sum(axis=1)
    else:
        odds = np.pad(-cuts.cumsum(axis=1), ((0, 0), (1, 0)))
        y = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    model = fit("y ~ x + (1 | g)", {"g": g, "x": g % 2, "y": y}, family=family)
    return {"tidy": rejects(model.tidy(), "x"), "drop1": rejects(of.drop1(model), "x")}


def with_scale(rng: Generator, fit: Fitter, groups: int) -> Errors:
    g, w = np.repeat(np.arange(groups), 30), np.resize([0, 1], groups * 30)
    y = answers(rng, rng.normal(size=groups)[g], scale=np.exp(0.4 * w))
    table = fit("y ~ x + (1 | g)", {"g": g, "x": g % 2, "w": w, "y": y}, scale="~ w + x").tidy()
    return {part: rejects(table[table["part"] == part], "x") for part in ("location", "scale")}


def assumptions(rng: Generator, fit: Fitter, groups: int) -> Errors:
    g = np.repeat(np.arange(groups), 30)
    y = answers(rng, rng.normal(size=groups)[g])
    model = fit("y ~ x + (1 | g)", {"g": g, "x": g % 2, "y": y})
    tests = {"scale_test": of.scale_test(model), "nominal_test": of.nominal_test(model)}
    return {call: rejects(table, "x") for call, table in tests.items()}


def robust_mixed(rng: Generator, fit: Fitter, groups: int) -> Errors:
    """The slope of w varies among the groups, and the model does not say so."""
    g, w = np.repeat(np.arange(groups), 24), np.resize([-0.5, 0.5], groups * 24)
    y = answers(rng, rng.normal(size=groups)[g] + rng.normal(size=groups)[g] * w)
    table = fit("y ~ x + w + (1 | g)", {"g": g, "x": g % 2, "w": w, "y": y}, robust=True).tidy()
    return {"between": rejects(table, "x"), "within": rejects(table, "w")}


def response_styles(rng: Generator, fit: Fitter, people: int, each: int, sd: float) -> Errors:
    """People's log scales have this SD, and the model does not say so."""
    g = np.repeat(np.arange(people), each)
    level, scale = rng.normal(size=people)[g], rng.lognormal(0, sd, people)[g]
    y = answers(rng, level, np.linspace(-2.5, 2.5, 6), scale)
    model = fit("y ~ x + (1 | g)", {"g": g, "x": g % 2, "y": y})
    errors = {test.__name__: rejects(test(model), "x") for test in (of.scale_test, of.nominal_test)}
    return errors if sd else errors | {"style_test": rejects(of.style_test(model), "g")}


def no_slopes(rng: Generator, fit: Fitter, groups: int, each: int, cuts: Any, sd: float) -> Errors:
    """The effects of a number and of a factor are the same in every group."""
    g = np.repeat(np.arange(groups), each)
    x, a = rng.normal(size=len(g)), np.arange(len(g)) % 3
    y = answers(rng, sd * rng.normal(size=groups)[g] + 0.7 * x + 0.4 * a, cuts)
    data = {"g": g, "x": x, "a": pd.Categorical(a), "y": y}
    table = of.slope_test(fit("y ~ x + a + (1 | g)", data)).to_pandas()
    errors = {call: rejects(table, f"{x} | g") for call, x in (("number", "x"), ("factor", "a"))}
    return errors | {"any": not table["adjusted_p_value"].min() >= 0.05}


def no_crossed_slopes(rng: Generator, fit: Fitter, people: int, items: int) -> Errors:
    person, item = np.divmod(np.arange(people * items), items)
    a, b = np.divmod((person + item) % 4, 2)
    y = answers(rng, rng.normal(size=people)[person] + 0.7 * rng.normal(size=items)[item] + a - b)
    data = {"person": person, "item": item, "a": a, "b": b, "y": y}
    table = of.slope_test(fit("y ~ a * b + (1 | person) + (1 | item)", data)).to_pandas()
    each = float(np.mean(~(table["p_value"] >= 0.05)))
    return {"each": each, "any": not table["adjusted_p_value"].min() >= 0.05}


def report_alarms(rng: Generator, fit: Fitter, design: str) -> Errors:
    """Whether any of the report's checks finds a fault in a true model."""
    g = np.repeat(np.arange(40), 10)
    x, b, f = rng.normal(size=400), g % 2, rng.choice(list("abc"), 400)
    effects = rng.normal(size=40)[g] * (design == "mixed")
    errors = rng.normal(size=400)
    if design == "clusters":  # Logistic errors that are alike within a cluster.
        errors = np.sqrt(0.7) * errors + np.sqrt(0.3) * rng.normal(size=40)[g]
    y = np.searchsorted(CUTS, 0.6 * x + 0.5 * b + 0.4 * (f == "c") + effects + logit(ndtr(errors)))
    data = {"x": x, "b": b, "f": f, "g": g, "y": y, "w": rng.uniform(0.5, 3, 400)}
    options = {"weights": {"sampling_weights": "w"}, "clusters": {"cluster": "g"}}.get(design, {})
    model = fit("y ~ x + b + f" + " + (1 | g)" * (design == "mixed"), data, **options)
    return {"any check": bool(run_checks(Subject.of(model, None)).faults())}


SCENARIOS = {
    **{
        f"report: {design}": Scenario(partial(report_alarms, design=design), share, (2.0, 6.0))
        for design, share in {"plain": 0.5, "weights": 0.5, "clusters": 0.5, "mixed": 0.1}.items()
    },
    "styles: unmodelled": Scenario(
        partial(response_styles, people=40, each=40, sd=0.4), 0.25, (2.5, 7.0)
    ),
    "styles: none": Scenario(partial(response_styles, people=40, each=40, sd=0), 0.25, (2.0, 7.0)),
    "few: 6 groups": Scenario(partial(between_groups, groups=6, each=20)),
    "few: 20 groups": Scenario(partial(between_groups, groups=20, each=8)),
    "few: slopes of 8 groups": Scenario(partial(random_slope, groups=8, each=30), 0.5),
    "few: 8 items": Scenario(partial(between_items, people=30, items=8)),
    "few: factor of 20 groups": Scenario(partial(group_level_factor, groups=20, levels=5)),
    "few: 8 clusters": Scenario(partial(few_clusters, clusters=8, treated=4)),
    "few: 4 treated of 100 clusters": Scenario(partial(few_clusters, clusters=100, treated=4)),
    "few: unequal groups": Scenario(
        partial(between_groups, groups=8, each=[5, 8, 10, 15, 20, 30, 50, 80]), 0.5
    ),
    "few: two categories": Scenario(partial(between_groups, groups=10, each=20, cuts=[0.0]), 0.5),
    "few: groups that hardly differ": Scenario(
        partial(between_groups, groups=8, each=20, sd=0.2), 0.5, (0.0, 6.0)
    ),
    "few: crossed slopes": Scenario(partial(crossed_slopes, people=16, items=8), 0.5),
    "few: slopes of a factor": Scenario(partial(factor_slopes, groups=10, levels=3), 0.5),
    "few: rooms in 8 schools": Scenario(partial(nested, schools=8, rooms=4), 0.5),
    "few: sequential": Scenario(partial(other_family, groups=8, family="sequential"), 0.5),
    "few: adjacent": Scenario(partial(other_family, groups=8, family="adjacent"), 0.5),
    "few: scale terms": Scenario(partial(with_scale, groups=8), 0.5),
    "few: assumptions": Scenario(partial(assumptions, groups=8), 0.5),
    "few: robust mixed": Scenario(partial(robust_mixed, groups=10), 0.5),
    "few: survey of 15 strata": Scenario(partial(survey, strata=15, levels=8)),
    "few: SD of 1": Scenario(partial(spread, groups=10, sd=1.0), band=(2.0, 7.0)),
    "few: SD of 0": Scenario(partial(spread, groups=20, sd=0.0), band=(0.0, 6.0)),
    "few: bootstrap": Scenario(partial(spread, groups=10, sd=1.0, bootstrap=True), 0.1, (2.0, 8.0)),
    "few: each group's own": Scenario(partial(each_group, groups=40, each=20), 0.1, (3.0, 8.0)),
    "few: rows for Brant": Scenario(
        partial(parallel_odds, rows=100, categories=7), 0.25, (2.5, 7.0)
    ),
    "few: rows for a quantile": Scenario(
        partial(continuous_quantile, rows=300, q=0.9), band=(2.5, 7.0)
    ),
    "slope check: 40 groups": Scenario(
        partial(no_slopes, groups=40, each=24, cuts=CUTS, sd=1.0), 0.5, (2.0, 6.0)
    ),
    "slope check: sparse": Scenario(
        partial(no_slopes, groups=150, each=6, cuts=[0.0], sd=2.0), 0.1, (2.0, 6.0)
    ),
    "slope check: crossed": Scenario(
        partial(no_crossed_slopes, people=40, items=24), 0.5, (2.0, 6.0)
    ),
}
