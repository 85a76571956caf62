"""Fits without random terms. Settings are the defaults, unless a name says otherwise."""

from functools import partial

from features.jobs import LOGLIK, Feature, Job, R, Tolerance, fit, on_clm, on_fit, r_fit

Fit = partial(Feature, within=LOGLIK)


def clm(*options):
    return {"ordinal": r_fit("clm", *options)}


def orm(family="logistic"):
    return {"rms": r_fit("rms::orm", f"family = '{family}'")}


def vgam(family):
    figure = "VGAM::logLik(out)"
    return {"VGAM": r_fit("VGAM::vglm", f"VGAM::{family}(parallel = TRUE)", figure=figure)}


def link(name, **study):
    return Fit(f"fit, {name}", job=fit(f"link='{name.lower()}'"), **study)


ERROR = "out[1].set_index('term')['std_error']['x1']"
R_ERROR = "sqrt(vcov(out)['x1', 'x1'])"
CLUSTERED = {
    "rms": R("rms::robcov(rms::orm(f, data = d, x = TRUE, y = TRUE), d$cluster)", R_ERROR),
    "sandwich": R("sandwich::vcovCL(clm(f, data = d), d$cluster)", "sqrt(out['x1', 'x1'])"),
}
DESIGN = "sampling_weights='w', cluster='cluster', strata='stratum', fpc='N'"
SVYDESIGN = "survey::svydesign(~cluster, strata = ~stratum, fpc = ~N, weights = ~w, data = d)"
SVREPDESIGN = (
    "survey::svrepdesign(data = d, weights = ~wt, repweights = 'rep[0-9]+', type = 'JK1', "
    "scale = 29 / 30, mse = TRUE)"
)


def svyolr(design):
    return {"survey": R(f"survey::svyolr(f, {design})", R_ERROR)}


ARRAYS = (
    "import pandas; y = data['y'].to_numpy(float); "
    "columns = pandas.get_dummies(data.filter(regex='^x|region'), drop_first=True); "
    "X = np.asfortranarray(columns, float); "
)
ON_ARRAYS = {
    "edi-kernels": Job(
        "fast_ordinal_regression(X, y)",
        "-out['neg_loglik']",
        ARRAYS + "from edi_kernels import fast_ordinal_regression",
    ),
    "skordinal": Job(
        "POM().fit(X, y.astype(int))",
        "np.log(out.predict_proba(X)[np.arange(len(y)), y.astype(int) - 1]).sum()",
        ARRAYS + "from skordinal.classifiers import POM",
    ),
    "statsmodels": Job(
        "(fit := OrderedModel(y, X, distr='logit').fit(method='bfgs', disp=False), fit.bse)",
        "out[0].llf",
        ARRAYS + "from statsmodels.miscmodels.ordinal_model import OrderedModel",
        slow=True,
    ),
}
CLASSIFIER = Job(
    "OrdinalClassifier().fit(X, y)",
    "out.model_.loglik",
    ARRAYS + "from ordfit.sklearn import OrdinalClassifier",
)

FEATURES = [
    link("logit", study="survey", peers=clm() | orm()),
    link("probit", study="survey", peers=clm("link = 'probit'") | orm("probit")),
    link("cloglog", study="survey", peers=clm("link = 'cloglog'") | orm("loglog")),
    link("cauchit", study="survey", peers=clm("link = 'cauchit'")),
    link("log-gamma", study="poll", peers=clm("link = 'log-gamma'")),
    link("Aranda-Ordaz", study="poll", peers=clm("link = 'Aranda-Ordaz'")),
    Fit("fit, symmetric", "survey", fit("threshold='symmetric'"), clm("threshold = 'symmetric'")),
    Fit("fit, scale", "survey", fit("scale='~ x1'"), clm("scale = ~x1")),
    Fit("fit, nominal", "survey", fit("nominal='~ w'"), clm("nominal = ~w")),
    Fit("fit, sequential", "survey", fit("family='sequential'"), vgam("sratio")),
    Fit("fit, adjacent", "survey", fit("family='adjacent'"), vgam("acat")),
    Fit("fit, continuous", "continuous", fit(), orm()),
    Fit("fit, frequency weights", "survey", fit("weights='n'"), clm("weights = n")),
    Fit("fit, subset", "survey", fit("subset='x1 > -1'"), clm("subset = x1 > -1")),
    Fit("fit, bias-reduced", "survey", fit("firth=True")),
    Fit("fit, mo()", "bands", fit()),
    Fit(
        "update",
        "survey",
        on_fit("fit.update('. ~ . + x1:x2')", "out.loglik"),
        {"ordinal": on_clm("update(m, . ~ . + x1:x2)", "logLik(out)")},
    ),
    Fit("classifier, on arrays", "survey", CLASSIFIER, ON_ARRAYS),
    # rms leaves out the factor G / (G − 1), and neither peer has CR2.
    Feature(
        "fit, clustered, like for like",
        "survey",
        fit("cluster='cluster', small_sample=False", ERROR),
        CLUSTERED,
        Tolerance(0.02),
    ),
    Feature(
        "fit, clustered, defaults",
        "survey",
        fit("cluster='cluster'", ERROR),
        CLUSTERED,
        Tolerance(0.1),
    ),
    Feature("fit, survey design", "poll", fit(DESIGN, ERROR), svyolr(SVYDESIGN)),
    Feature(
        "fit, survey's subpopulation",
        "poll",
        fit(f"{DESIGN}, subset='x2 > 0'", ERROR),
        svyolr(f"subset({SVYDESIGN}, x2 > 0)"),
    ),
    Feature(
        "fit, 30 replicate weights",
        "replicates",
        fit("sampling_weights='wt', replicate_weights='rep*', replicates='jk1'", ERROR),
        svyolr(SVREPDESIGN),
        Tolerance(0.01),
    ),
]
