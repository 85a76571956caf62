"""Fits with random terms: like for like with a peer's Laplace fit, and with default settings."""

from features.jobs import ITEMS, LOGLIK, WIDE, Feature, Job, R, Tolerance, fit, on_fit, r_fit

LAPLACE_ERROR = Tolerance(0.02)
"""Laplace's log-likelihood is short of the exact one."""
OWN_ERROR = Tolerance(2e-4, 0.02)
"""GPBoost and mirt only approximate the log-likelihood that they maximise."""


def tmb(*options):
    return {"TMB": r_fit("fit_tmb", *options, before="load_tmb(file.path(here, 'laplace.cpp'))")}


def both(name, study, peers, options="", within=LOGLIK):
    laplace = fit(f"nagq=1, small_sample=False, {options}")
    return [
        Feature(f"mixed, {name}, like for like", study, laplace, peers, within),
        Feature(f"mixed, {name}, defaults", study, fit(options), peers, LAPLACE_ERROR),
    ]


def mirt(kind):
    return f"mirt::mirt(wide, 1, '{kind}', SE = TRUE, verbose = FALSE)"


def items(name, kind, options):
    peer = R(mirt(kind), "mirt::extract.mirt(out, 'logLik')", WIDE)
    return Feature(f"items, {name}, defaults", "items", fit(options), {"mirt": peer}, OWN_ERROR)


def on_mirt(call, figure):
    return {"mirt": R(call, figure, f"{WIDE}; m <- {mirt('graded')}")}


CLMM = {"ordinal": r_fit("clmm")}
INTERLACE = {
    "interlace": Job(
        "clmm('y ~ x1 + x5', data, groups='subject')",
        "out.llf",
        "from interlace import clmm",
        slow=True,
    )
}
NODES = {
    "ordinal": r_fit("clmm", "nAGQ = 11"),
    "edi-kernels": Job(
        "fast_ordinal_clmm(X, y, subject, 9, 0)",
        "-out['neg_loglik']",
        "from edi_kernels import fast_ordinal_clmm; X = np.asfortranarray(data[['x1', 'x5']]); "
        "y, subject = np.int32(data['y']), np.int32(pd.factorize(data['subject'])[0])",
    ),
}
# It has no ordinal family, and gives no errors here.
GPBOOST = {
    "GPBoost": Job(
        "GPModel(group_data=data[['rater', 'item']], likelihood='bernoulli_logit')"
        ".fit(y=data['y'].to_numpy() - 1.0, X=data.filter(regex='^x').assign(one=1.0).to_numpy())",
        "-out.get_current_neg_log_likelihood()",
        "from gpboost import GPModel",
    )
}

FEATURES = [
    *both("pilot", "pilot", tmb() | CLMM | INTERLACE),
    *both("intercept", "panel", tmb()),
    *both("slope", "slopes", tmb()),
    *both("crossed", "crossed", tmb()),
    *both("nested", "nested", tmb()),
    *both("maximal", "maximal", tmb()),
    *both("scale", "panel", tmb("scale = ~x5"), "scale='~ x5'"),
    *both("random scale", "styles", tmb("scale = ~(1 | subject)"), "scale='~ (1 | subject)'"),
    *both("sequential", "diary", tmb("'sequential'"), "family='sequential'"),
    *both("adjacent", "diary", tmb("'adjacent'"), "family='adjacent'"),
    *both("sparse and binary", "annotations", GPBOOST, within=Tolerance(0.001)),
    Feature(
        "mixed, 11 nodes, like for like", "pilot", fit("nagq=11, small_sample=False"), NODES, LOGLIK
    ),
    Feature("mixed, robust, defaults", "panel", fit("robust=True")),
    Feature(
        "mixed, group weights, defaults",
        "weighted",
        fit("sampling_weights='w', group_weights={'subject': 'subject_weight'}"),
    ),
    items("graded", "graded", ITEMS),
    items("generalised partial credit", "gpcm", f"{ITEMS}, family='adjacent'"),
    items("partial credit", "Rasch", "thresholds_by='item', family='adjacent'"),
    Feature(
        "item_parameters",
        "items",
        on_fit("of.item_parameters(fit)", "out.to_pandas()['estimate'].iloc[0]", ITEMS),
        on_mirt("mirt::coef(m, IRTpars = TRUE, printSE = TRUE)", "out[[1]][1, 1]"),
        Tolerance(0.01),
    ),
    Feature(
        "ranef, of items",
        "items",
        on_fit(
            "fit.ranef()",
            "np.mean(out['estimate'] ** 2) / np.mean(out['std_error'] ** 2)",
            ITEMS,
        ),
        on_mirt(
            "mirt::fscores(m, method = 'MAP', full.scores.SE = TRUE)",
            "mean(out[, 1]^2) / mean(out[, 2]^2)",
        ),
        Tolerance(0.05),
    ),
    Feature(
        "reliability",
        "items",
        on_fit("of.reliability(fit)", "out.to_pandas()['estimate'].max()", ITEMS),
        on_mirt("mirt::marginal_rxx(m)", "out"),
        Tolerance(0.02),
    ),
]
