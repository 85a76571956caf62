"""A methods paragraph to adapt, with the software's versions and the works that it cites."""

import platform
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version

import ordfit
from ordfit.data.labels import brief
from ordfit.effects.predictors import reference_level
from ordfit.errors import listing
from ordfit.fitting.fit import Fit
from ordfit.formulas import components
from ordfit.formulas.syntax import parse
from ordfit.messages import code_of
from ordfit.render.tables.blocks import Heading
from ordfit.reporting.checks import Checks
from ordfit.reporting.model_section import structure
from ordfit.reporting.page import Item, Note
from ordfit.reporting.subject import Subject, quoted

_WORKS = {
    "Bell & McCaffrey, 2002": "Bell, R. M., & McCaffrey, D. F. (2002). Bias reduction in standard "
    "errors for linear regression with multi-stage samples. Survey Methodology, 28(2), 169–181.",
    "Brant, 1990": "Brant, R. (1990). Assessing proportionality in the proportional odds model for "
    "ordinal logistic regression. Biometrics, 46(4), 1171–1178. doi:10.2307/2532457",
    "Bürkner & Charpentier, 2020": "Bürkner, P.-C., & Charpentier, E. (2020). Modelling monotonic "
    "effects of ordinal predictors in Bayesian regression models. British Journal of Mathematical "
    "and Statistical Psychology, 73(3), 420–451. doi:10.1111/bmsp.12195",
    "Bürkner & Vuorre, 2019": "Bürkner, P.-C., & Vuorre, M. (2019). Ordinal regression models in "
    "psychology: A tutorial. Advances in Methods and Practices in Psychological Science, 2(1), "
    "77–101. doi:10.1177/2515245918823199",
    "Firth, 1993": "Firth, D. (1993). Bias reduction of maximum likelihood estimates. Biometrika, "
    "80(1), 27–38. doi:10.1093/biomet/80.1.27",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: "
    "Adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research, 15, 1593–1623.",
    "Liddell & Kruschke, 2018": "Liddell, T. M., & Kruschke, J. K. (2018). Analyzing ordinal data "
    "with metric models: What could possibly go wrong? Journal of Experimental Social Psychology, "
    "79, 328–348. doi:10.1016/j.jesp.2018.08.009",
    "McCullagh, 1980": "McCullagh, P. (1980). Regression models for ordinal data. Journal of the "
    "Royal Statistical Society: Series B, 42(2), 109–127. doi:10.1111/j.2517-6161.1980.tb01109.x",
    "Pustejovsky & Tipton, 2018": "Pustejovsky, J. E., & Tipton, E. (2018). Small sample methods "
    "for cluster-robust variance estimation and hypothesis testing in fixed effects models. "
    "Journal of Business & Economic Statistics, 36(4), 672–683. doi:10.1080/07350015.2016.1247004",
    "Satterthwaite, 1946": "Satterthwaite, F. E. (1946). An approximate distribution of estimates "
    "of variance components. Biometrics Bulletin, 2(6), 110–114. doi:10.2307/3002019",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. "
    "(2021). Rank-normalization, folding, and localization: An improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis, 16(2), 667–718. doi:10.1214/20-BA1221",
}


_CODINGS = {
    "sum": "sum contrasts",
    "deviation": "deviation contrasts",
    "helmert": "Helmert contrasts",
    "poly": "orthogonal polynomial contrasts",
    "successive": "successive-difference contrasts",
}


def _contrasts(subject: Subject) -> Iterator[str]:
    codings, labels = dict[str, None](), subject.labels
    for piece in subject.predictors.components():
        if piece.contrast is None or piece.monotonic:
            continue
        name, words = (
            components.subject(parse(piece.text)).label,
            _CODINGS.get(piece.contrast.scheme),
        )
        if (base := reference_level(piece)) is not None:
            words = f"treatment contrasts against {quoted(labels.level(name, base))}"
        elif words is None:
            columns = (", ".join(map(brief, own)) for own in piece.contrast.weights)
            levels = listing(labels.level(name, level) for level in piece.levels)
            words = f"the codes {listing(f'({own})' for own in columns)} over {levels}"
        codings[f"{labels.variable(name)} had {words}"] = None
    if codings:
        yield f"Of the factors, {'; '.join(codings)}."


def _checks(fit: Fit, checks: Checks) -> Iterator[str]:
    for caution in fit.cautions:
        if code_of(caution) == "singular":
            yield f"{caution.fields['words']}, so the fit is singular."
    verdict, unsound = fit._convergence()
    if unsound:
        yield verdict
    if methods := [own.question.method for own in checks.made if own.count]:
        yield f"We checked the model by tests of {listing(methods)}, with Bonferroni's correction."
        faults = "; ".join(words for _, words in checks.faults())
        yield (
            f"At the 5% level they showed that {faults}. The model does not allow for that."
            if faults
            else "None was significant at the 5% level."
        )
    if gaps := [own.question.topic for own in checks.made if own.incomplete]:
        yield f"We did not fully check {listing(gaps)}."


def _sample(subject: Subject) -> Iterator[str]:
    fit = subject.fit
    if not fit.sample.rows:
        return
    sizes = {subject.labels.variable(part.group): part.size for part in fit.form.blueprint.random}
    groups = listing(f"{size:,} groups of {name}" for name, size in sizes.items())
    yield f"The analysis used {round(fit.nobs, 2):,} observations{f' in {groups}' * bool(groups)}."
    if outside := fit.sample.dropped.outside:
        yield f"They are a subset of the data, which leaves out {outside:,} of the rows."
    if missing := fit.sample.dropped.missing:
        yield f"{missing:,} incomplete {'rows were' if missing > 1 else 'row was'} excluded."


def _version(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return package


def methods_section(subject: Subject, checks: Checks) -> Iterator[Item]:
    fit, form = subject.fit, subject.fit.form
    origin = f"{form.model.family.source}; " * bool(form.model.family.source)
    name = fit._title.lower().replace("bayesian", "Bayesian")
    said = [
        f"Because the answers ({subject.response}) are ordinal, and treating them as numbers "
        f"can mislead (Liddell & Kruschke, 2018), we used a{'n' * name.startswith('a')} {name} "
        f"with the {form.link} link ({origin}Bürkner & Vuorre, 2019).",
        *structure(form, subject.labels),
        *_contrasts(subject),
        *_sample(subject),
        fit._methods_text(),
    ]
    if fit._steps:
        said.append(
            "The tests and intervals of monotonic effects instead allow for their order, by a "
            "chi-bar-square mixture over both directions."
        )
    if fit.design is not None and form.blueprint.variables:
        over = ", integrating over the random effects" * bool(form.model.random)
        said.append(f"Effects are differences in predictions, averaged over the sample{over}.")
    said += _checks(fit, checks)
    packages = ["numpy", "scipy", "numba", "pandas", *fit._packages]
    said.append(
        f"This report was computed with ordfit {ordfit.__version__} on Python "
        f"{platform.python_version()}, with {listing(map(_version, packages))}."
    )
    yield " ".join(said)
    cited = {"Liddell & Kruschke, 2018", "Bürkner & Vuorre, 2019", form.model.family.source}
    cited.update(fit._works, ["Bürkner & Charpentier, 2020"] * bool(form.model.monotonic))
    cited.update(work for own in checks.made if own.count for work in own.question.works)
    yield Heading("References")
    yield from (Note(_WORKS[key]) for key in sorted(cited) if key)
