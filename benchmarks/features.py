"""Every public feature, as a call of ordfit and the same job in each peer.

Python calls see `of`, `data`, `formula`, the CSV's `path`, a scratch `folder` and the plain `fit`.
R calls see `d`, `f` and `m`, the default fit by ordinal. Only the call is timed.
"""

from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    study: str
    call: str
    """Python; or after `$ `, a command that is timed as a whole process."""
    peers: dict[str, str]
    """R calls; after `py: `, Python; after `$ `, a whole process."""


def fit(options=""):
    return f"tidied(of.fit(formula, data, {options}))"


def clm(options=""):
    return {"ordinal": f"clm(f, data = d, {options})".replace(", )", ")")}


def vgam(family):
    return {"VGAM": f"VGAM::vglm(f, VGAM::{family}(parallel = TRUE), data = d)"}


def orm(family="logistic"):
    return {"rms": f"rms::orm(f, data = d, family = '{family}')"}


def tmb(options=""):
    return {"TMB": f"fit_tmb(f, d, {options})".replace(", )", ")")}


def effects(name, arguments=""):
    return {"marginaleffects": f"marginaleffects::{name}(m, {arguments})".replace(", )", ")")}


def rscript(code):
    load = "d <- read.csv('{path}', stringsAsFactors = TRUE); d\\$y <- ordered(d\\$y)"
    return {"Rscript": f'$ Rscript -e "{load}; {code}"'}


ON_ARRAYS = {
    "edi-kernels": "py: edi_kernels.fast_ordinal_regression(X, y)",
    "skordinal": "py: POM().fit(X, y.astype(int))",
    "statsmodels": "py: OrderedModel(y, X, distr='logit').fit(method='bfgs', disp=False).bse",
}
REFITS = "for (i in 1:20) clm(f, data = d[sample(nrow(d), replace = TRUE), ])"
SURVEY = "survey::svyolr(f, survey::svydesign(~cluster, weights = ~w, data = d))"

FEATURES = [
    Feature("fit, logit", "survey", fit(), clm() | orm()),
    Feature("fit, probit", "survey", fit("link='probit'"), clm("link = 'probit'") | orm("probit")),
    Feature(
        "fit, cloglog", "survey", fit("link='cloglog'"), clm("link = 'cloglog'") | orm("loglog")
    ),
    Feature("fit, cauchit", "survey", fit("link='cauchit'"), clm("link = 'cauchit'")),
    Feature("fit, log-gamma", "poll", fit("link='log-gamma'"), clm("link = 'log-gamma'")),
    Feature("fit, Aranda-Ordaz", "poll", fit("link='aranda-ordaz'"), clm("link = 'Aranda-Ordaz'")),
    Feature(
        "fit, symmetric", "survey", fit("threshold='symmetric'"), clm("threshold = 'symmetric'")
    ),
    Feature("fit, scale", "survey", fit("scale='~ x1'"), clm("scale = ~x1")),
    Feature("fit, nominal", "survey", fit("nominal='~ w'"), clm("nominal = ~w")),
    Feature("fit, sequential", "survey", fit("family='sequential'"), vgam("sratio")),
    Feature("fit, adjacent", "survey", fit("family='adjacent'"), vgam("acat")),
    Feature("fit, continuous", "continuous", fit(), orm()),
    Feature(
        "fit, cluster-robust",
        "survey",
        fit("cluster='cluster'"),
        {"rms": "rms::robcov(rms::orm(f, data = d, x = TRUE, y = TRUE), d$cluster)"},
    ),
    Feature(
        "fit, survey design",
        "poll",
        fit("cluster='cluster', sampling_weights='w'") + " and None",
        {"survey": f"{SURVEY}; NULL"},
    ),
    Feature("classifier, on arrays", "survey", "OrdinalClassifier().fit(X, y) and None", ON_ARRAYS),
    Feature("mixed, intercept", "panel", fit("nagq=1"), tmb()),
    Feature("mixed, slope", "slopes", fit("nagq=1"), tmb()),
    Feature("mixed, crossed", "crossed", fit("nagq=1"), tmb()),
    Feature("mixed, nested", "nested", fit("nagq=1"), tmb()),
    Feature("mixed, maximal", "maximal", fit("nagq=1"), tmb()),
    Feature("mixed, scale", "panel", fit("nagq=1, scale='~ x5'"), tmb("scale = ~x5")),
    Feature("mixed, sequential", "panel", fit("nagq=1, family='sequential'"), tmb("'sequential'")),
    Feature("mixed, adjacent", "panel", fit("nagq=1, family='adjacent'"), tmb("'adjacent'")),
    Feature(
        "mixed, 11 nodes", "pilot", fit("nagq=11"), {"ordinal": "clmm(f, data = d, nAGQ = 11)"}
    ),
    Feature(
        "mixed, default settings",
        "slopes",
        fit() + " and None",
        {"TMB (Laplace only)": "fit_tmb(f, d); NULL"},
    ),
    Feature(
        "predict", "survey", "fit.predict(data)", {"ordinal": "predict(m, d[names(d) != 'y'])"}
    ),
    Feature(
        "predictions, with errors",
        "poll",
        "of.predictions(fit, data)",
        {"ordinal": "predict(m, d[names(d) != 'y'], interval = TRUE)"},
    ),
    Feature("avg_predictions", "poll", "of.avg_predictions(fit)", effects("avg_predictions")),
    Feature(
        "comparisons",
        "poll",
        "of.comparisons(fit, variables='x1')",
        effects("comparisons", "variables = 'x1'"),
    ),
    Feature("avg_comparisons", "poll", "of.avg_comparisons(fit)", effects("avg_comparisons")),
    Feature(
        "avg_slopes",
        "poll",
        "of.avg_slopes(fit, variables='x1')",
        effects("avg_slopes", "variables = 'x1'"),
    ),
    Feature(
        "marginal_means, pairs",
        "survey",
        "of.marginal_means(fit, 'region', type='latent').pairs()",
        {"emmeans": "summary(pairs(emmeans::emmeans(m, ~region, data = d)))"},
    ),
    Feature("profile intervals", "poll", "fit.tidy(interval='profile')", {"ordinal": "confint(m)"}),
    Feature("drop1", "poll", "of.drop1(fit)", {"ordinal": "drop1(m, test = 'Chisq')"}),
    Feature("nominal_test", "poll", "of.nominal_test(fit)", {"ordinal": "nominal_test(m)"}),
    Feature("scale_test", "poll", "of.scale_test(fit)", {"ordinal": "scale_test(m)"}),
    Feature("anova, type 3", "survey", "of.anova(fit, type=3)", {"ordinal": "anova(m, type = 3)"}),
    Feature(
        "bootstrap, 20 refits",
        "poll",
        "of.bootstrap(fit, 20, method='cluster')",
        {"ordinal": REFITS},
    ),
    Feature(
        "bayes, for each effective draw",
        "pilot",
        "Share(1 / of.bayes(formula, data, priors='brms').tidy()['ess_bulk'].min())",
        {"brms": "brms_draw(f, d)"},
    ),
    Feature(
        "read, CSV",
        "survey",
        "of.read(path)",
        {"pandas": "py: pandas.read_csv(path)", "data.table": "data.table::fread(path)"},
    ),
    Feature(
        "command: fit",
        "survey",
        "$ ordfit fit {path} '{formula}'",
        rscript("summary(ordinal::clm({formula}, data = d))"),
    ),
    Feature(
        "command: fit, mixed",
        "pilot",
        "$ ordfit fit {path} '{formula}'",
        rscript("summary(ordinal::clmm({formula}, data = d))"),
    ),
    Feature(
        "command: effects",
        "poll",
        "$ ordfit effects {path} '{formula}'",
        rscript("marginaleffects::avg_comparisons(ordinal::clm({formula}, data = d))"),
    ),
    # These peers do not do the jobs that follow, or not on a mixed model.
    Feature("fit, bias-reduced", "survey", fit("firth=True"), {}),
    Feature(
        "command: predict", "panel", "$ ordfit predict {path} '{formula}' --newdata {path}", {}
    ),
    Feature(
        "command: report",
        "crossed",
        "$ ordfit report {path} '{formula}' --output {folder}/r.html",
        {},
    ),
    *(
        Feature(f"{name}, mixed", "panel", call, {})
        for name, call in {
            "avg_comparisons": "of.avg_comparisons(fit)",
            "odds_ratios": "of.odds_ratios(fit)",
            "standardized": "of.standardized(fit)",
            "ranef": "fit.ranef()",
            "summary": "str(fit.summary())",
            "simulate": "fit.simulate(10)",
            "residuals": "fit.residuals()",
            "brant": "of.brant(fit)",
            "dichotomized": "of.dichotomized(fit)",
            "observed_expected": "of.observed_expected(fit, by='x1')",
            "compare_linear": "of.compare_linear(fit)",
            "r_squared": "of.r_squared(fit)",
            "collinearity": "of.collinearity(fit)",
            "pool": "of.pool([fit, fit])",
            "power": "of.power(fit, {'subject': [30]}, nsim=20)",
            "table": "of.table(fit, fit).to_latex()",
            "plot": "of.avg_comparisons(fit).plot().figure.savefig(f'{folder}/p.png')",
            "save and load": "fit.save(f'{folder}/m.ordfit'), of.load(f'{folder}/m.ordfit')",
        }.items()
    ),
]
