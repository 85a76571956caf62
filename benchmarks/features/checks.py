"""Tests, checks and resampling."""

from features.jobs import Feature, Job, R, Tolerance, on_clm, on_fit


def statistic(name, study, call, theirs, column="LRT"):
    job = on_fit(call, "out.to_pandas()['statistic'].max()")
    peer = on_clm(theirs, f"max(out${column}, na.rm = TRUE)")
    return Feature(name, study, job, {"ordinal": peer})


REFITS = "replicate(50, coef(clm(f, data = d[sample(nrow(d), replace = TRUE), ]))[['x1']])"
IMPUTED = "imputed = [data.assign(x4=data['x4'] + k * data['w'] / 4) for k in range(5)]"
R_IMPUTED = "imputed <- lapply(0:4, function(k) transform(d, x4 = x4 + k * w / 4))"
TWO_ARMS = "of.power(control=[0.2, 0.5, 0.2, 0.1], odds_ratio=1.5, sizes=[len(data)])"

FEATURES = [
    Feature(
        "profile intervals",
        "poll",
        on_fit("fit.tidy(interval='profile')", "out.set_index('term')['conf_high']['region[B]']"),
        {"ordinal": on_clm("confint(m)", "out['regionB', 2]")},
        Tolerance(0.0, 0.001),
    ),
    statistic("drop1", "poll", "of.drop1(fit)", "drop1(m, test = 'Chisq')"),
    statistic("nominal_test", "poll", "of.nominal_test(fit)", "nominal_test(m)"),
    statistic("scale_test", "poll", "of.scale_test(fit)", "scale_test(m)"),
    statistic("anova, type 3", "survey", "of.anova(fit, type=3)", "anova(m, type = 3)", "Chisq"),
    Feature(
        "bootstrap, 50 refits",
        "poll",
        on_fit(
            "of.bootstrap(fit, 50, method='cluster').tidy()",
            "out.set_index('term')['std_error']['x1']",
        ),
        {"ordinal": R(REFITS, "sd(out)")},
        Tolerance(0.4),  # Each side's figure has a Monte Carlo error of a tenth.
    ),
    Feature(
        "validate, 20 refits",
        "poll",
        on_fit(
            "of.validate(fit, draws=20)",
            "out.to_pandas().set_index('term')['apparent']['somers_d']",
        ),
        {
            "rms": R(
                "rms::validate(m, B = 20)",
                "out['Dxy', 1]",
                "m <- rms::orm(f, data = d, x = TRUE, y = TRUE)",
            )
        },
        Tolerance(0.01),
    ),
    Feature(
        "pool, 5 fits",
        "poll",
        Job(
            "of.pool(of.fit(formula, each) for each in imputed).tidy()",
            "out.set_index('term')['std_error']['x4']",
            IMPUTED,
        ),
        {
            "mitools": R(
                "mitools::MIcombine(lapply(imputed, function(each) clm(f, data = each)))",
                "sqrt(vcov(out)['x4', 'x4'])",
                R_IMPUTED,
            )
        },
    ),
    Feature("brant", "survey", on_fit("of.brant(fit)")),
    Feature("drop1, mo()", "bands", on_fit("of.drop1(fit)")),
    Feature("power, two arms", "poll", Job(TWO_ARMS)),
    Feature("principal_components", "maximal", on_fit("of.principal_components(fit)")),
    Feature("drop1, random terms", "crossed", on_fit("of.drop1(fit, random=True)")),
    *(
        Feature(f"{name}, mixed", "diary", on_fit(call))
        for name, call in {
            "profile intervals": "fit.tidy(interval='profile')",
            "drop1": "of.drop1(fit)",
            "nominal_test": "of.nominal_test(fit)",
            "scale_test": "of.scale_test(fit)",
            "style_test": "of.style_test(fit)",
            "slope_test": "of.slope_test(fit)",
            "brant": "of.brant(fit)",
            "dichotomized": "of.dichotomized(fit)",
            "residuals": "fit.residuals()",
            "observed_expected": "of.observed_expected(fit, by='x1')",
            "compare_linear": "of.compare_linear(fit)",
            "r_squared": "of.r_squared(fit)",
            "collinearity": "of.collinearity(fit)",
            "bootstrap, 20 refits": "of.bootstrap(fit, 20).tidy()",
            "validate, 20 refits": "of.validate(fit, draws=20)",
            "power, 20 studies": "of.power(fit, {'subject': [30]}, nsim=20)",
        }.items()
    ),
]
