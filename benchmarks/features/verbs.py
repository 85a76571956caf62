"""The interpreting functions, and the conclusions drawn from them."""

from features.jobs import Feature, on_clm, on_fit


def largest(column):
    return f"out.to_pandas()['{column}'].abs().max()"


def effects(name, variable=None):
    option = f", variables='{variable}'" if variable else ""
    peer = on_clm(f"marginaleffects::{name}(m{option})", "max(out$std.error)")
    job = on_fit(f"of.{name}(fit{option})", largest("std_error"))
    return Feature(name, "poll", job, {"marginaleffects": peer})


MEANS = "of.marginal_means(fit, 'region', type='latent')"
EMMEANS = "emmeans::emmeans(m, ~region, data = d)"
NEW = "d[names(d) != 'y']"

FEATURES = [
    Feature(
        "predict",
        "survey",
        on_fit("fit.predict(data)", "out.iloc[0, 0]"),
        {"ordinal": on_clm(f"predict(m, {NEW})", "out$fit[1, 1]")},
    ),
    Feature(
        "predictions, with errors",
        "ballot",
        on_fit("of.predictions(fit, data)", largest("std_error")),
        {
            "ordinal": on_clm(f"predict(m, {NEW}, se.fit = TRUE)", "max(out$se.fit)"),
            "marginaleffects": on_clm("marginaleffects::predictions(m)", "max(out$std.error)"),
        },
    ),
    effects("avg_predictions"),
    effects("comparisons", "x1"),
    effects("avg_comparisons"),
    effects("avg_slopes", "x1"),
    Feature(
        "marginal_means, pairs",
        "survey",
        on_fit(f"{MEANS}.pairs()", largest("p_value")),
        {"emmeans": on_clm(f"summary(pairs({EMMEANS}))", "max(out$p.value)")},
    ),
    Feature(
        "hypothesis",
        "survey",
        on_fit("fit.hypothesis('x1 = x2')", largest("std_error")),
        {"marginaleffects": on_clm("marginaleffects::hypotheses(m, 'x1 = x2')", "out$std.error")},
    ),
    Feature(
        "equivalence",
        "survey",
        on_fit(f"{MEANS}.pairs(adjust='none').equivalence(-0.3, 0.3)", largest("p_value")),
        {
            "emmeans": on_clm(
                f"emmeans::test(pairs({EMMEANS}), delta = 0.3, adjust = 'none')", "max(out$p.value)"
            )
        },
    ),
    Feature("ranks", "survey", on_fit(f"{MEANS}.ranks()")),
    Feature("win odds", "survey", on_fit("of.avg_comparisons(fit, comparison='win_odds')")),
    Feature("avg_predictions, mo()", "bands", on_fit("of.avg_predictions(fit, variables='band')")),
    Feature(
        "avg_comparisons, random scale",
        "styles",
        on_fit("of.avg_comparisons(fit)", options="scale='~ (1 | subject)'"),
    ),
    *(
        Feature(f"{name}, mixed", "panel", on_fit(call))
        for name, call in {
            "avg_comparisons": "of.avg_comparisons(fit)",
            "odds_ratios": "of.odds_ratios(fit)",
            "standardized": "of.standardized(fit)",
            "icc": "fit.icc()",
            "simulate": "fit.simulate(10)",
        }.items()
    ),
]
