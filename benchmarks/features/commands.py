"""The command line, timed as whole processes, with default settings."""

import shlex

from features.fixed import SVYDESIGN
from features.jobs import WIDE, Command, Feature

LOAD = "d <- data.table::fread('{path}', stringsAsFactors = TRUE); d$y <- ordered(d$y)"


def command(name, study, arguments, code=""):
    verb, _, flags = arguments.partition(" ")
    job = Command(f"ordfit {verb} {{path}} '{{formula}}' {flags}")
    peers = {"Rscript": Command(f"Rscript -e {shlex.quote(f'{LOAD}; {code}')}")} if code else {}
    return Feature(f"command: {name}", study, job, peers)


CLM = "ordinal::clm({formula}, data = d)"
ITEMS = "--thresholds-by item --scale '~ item'"

FEATURES = [
    command("fit", "survey", "fit", f"summary({CLM})"),
    command("fit, mixed", "pilot", "fit", "summary(ordinal::clmm({formula}, data = d))"),
    command(
        "fit, survey design",
        "poll",
        "fit --sampling-weights w --cluster cluster --strata stratum --fpc N",
        f"summary(survey::svyolr({{formula}}, {SVYDESIGN}))",
    ),
    command(
        "effects",
        "poll",
        "effects --variables x1",
        f"marginaleffects::avg_comparisons({CLM}, variables = 'x1')",
    ),
    command(
        "items",
        "items",
        f"items {ITEMS}",
        f"{WIDE}; mirt::coef(mirt::mirt(wide, 1, 'graded', SE = TRUE), IRTpars = TRUE)",
    ),
    command(
        "validate",
        "poll",
        "validate --resamples 20",
        "rms::validate(rms::orm({formula}, data = d, x = TRUE, y = TRUE), B = 20)",
    ),
    Feature("command: describe", "survey", Command("ordfit describe {path}")),
    command("predict", "panel", "predict --newdata {path}"),
    command("reliability", "crossed", "reliability"),
    command("random", "diary", "random"),
    command("power", "pilot", "power --sizes 30 --nsim 20"),
    command("loo", "pilot", "loo"),
    command("report", "crossed", "report --output {folder}/report.html"),
]
