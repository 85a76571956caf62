"""Bayesian fits, and what is done with their draws."""

from features.jobs import Feature, Job, R, Tolerance

BAYES = "of.bayes(formula, data, priors='brms')"
BRMS = R(
    "update(model, newdata = d, chains = 2, cores = 2, refresh = 0, recompile = FALSE)",
    "brms::fixef(out)['x5', 'Est.Error']",
    "model <- compile_brms(f, d)",
    "least_ess(out)",
    slow=True,
)
KEPT = ["threshold", "x1", "x5", "1|subject_sigma"]
BAMBI = Job(
    "nutpie.sample(compiled, chains=2, cores=2, progress_bar=False)",
    "out.posterior['x5'].std()",
    "import arviz, bambi, nutpie; data['y'] = pd.Categorical(data['y'], ordered=True); "
    "model = bambi.Model(formula, data, family='cumulative'); model.build(); "
    f"compiled = nutpie.compile_pymc_model(model.backend.model, var_names={KEPT})",
    f"arviz.summary(out, {KEPT})['ess_bulk'].min()",
    slow=True,
)


def on_posterior(name, call):
    return Feature(f"{name}, posterior", "pilot", Job(call, before=f"post = {BAYES}"))


FEATURES = [
    Feature(
        "bayes, for each effective draw",
        "pilot",
        Job(
            f"{BAYES}.tidy().set_index('term')",
            "out['std_error']['x5']",
            per="out['ess_bulk'].min()",
        ),
        {"brms": BRMS, "bambi": BAMBI},
        Tolerance(0.1),
    ),
    on_posterior("loo", "of.loo(post)"),
    on_posterior("loo by group", "of.loo(post, by='subject')"),
    on_posterior("predictive_check", "of.predictive_check(post)"),
    on_posterior("predict", "post.predict(data)"),
    on_posterior("avg_comparisons", "of.avg_comparisons(post)"),
    on_posterior("hdi", "post.tidy(interval='hdi')"),
]
