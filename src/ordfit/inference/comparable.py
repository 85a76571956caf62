"""Names several fits, and brings them to likelihoods that can be compared."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.integrators import (
    PROPAGATION,
    Integrator,
    Quadrature,
    refinements,
    with_nodes,
)
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit, with_likelihood
from ordfit.inference.nesting import check_same_rows
from ordfit.inference.refits import Setup, settled
from ordfit.messages import Message


def in_words(fit: Fit) -> str:
    usual = ("cumulative", "logit", "flexible")
    return ", ".join([fit.formula, *(word for word in fit.form.option_words if word not in usual)])


def setup_of(fit: LikelihoodFit) -> Setup:
    return Setup.of(fit, fit.fitted_rows("Comparing these fits"))


def common_integrator(mixed: list[LikelihoodFit]) -> Integrator | None:
    """The finest integrator that any fit has, as far as all of them can take it.

    None where some need propagation. Each then takes the accurate method that suits it.
    """
    used = {fit.integrator for fit in mixed}
    if len(used) == 1:
        return used.pop()
    ladders = [
        refinements(fit.form.model, find_structure(setup_of(fit).rows.random)) for fit in mixed
    ]
    if not all(isinstance(ladder[0], Quadrature) for ladder in ladders):
        return None
    nodes = [fit.integrator.nodes for fit in mixed]
    most = (max(own, ladder[-1].nodes) for own, ladder in zip(nodes, ladders, strict=True))
    return with_nodes(min(max(nodes), *most))


def _integrated_by(common: Integrator | None, name: str, fit: LikelihoodFit) -> LikelihoodFit:
    """The fit itself if it has the `common` integrator, or else is accurate; otherwise a refit."""
    own = fit.integrator
    if own == (common or PROPAGATION):
        return fit
    found = setup_of(fit)._replace(integrator=common).fit()
    if found is None:
        method = "accurate integration" if common is None else common.description
        raise OrdfitError(
            f"{name} did not converge with {method}, which the comparison needs. Fit every model "
            "with the same nagq, or simplify this one."
        )
    needed = found.diagnosis.integrator
    if common is None and needed.name == own.name and needed.nodes <= own.nodes:
        return fit
    return replace(fit, parameters=found.parameters, loglik=found.loglik, diagnosis=found.diagnosis)


def named_fits(given: tuple[object, ...], function: str) -> dict[str, Any]:
    only = given[0] if len(given) == 1 else given
    if isinstance(only, Mapping):
        named = {str(name): fit for name, fit in only.items()}
    else:
        listed = only if isinstance(only, list | tuple) else given
        named = {f"Model {number}": fit for number, fit in enumerate(listed, 1)}
    if not named:
        raise OrdfitError(f"{function}() needs at least one fit.")
    return named


def comparable(
    given: tuple[object, ...], function: str
) -> tuple[dict[str, LikelihoodFit], list[str]]:
    """The fits by name, brought to one method of integration, and notes on that."""
    named = named_fits(given, function)
    fits = {
        name: with_likelihood(fit, f"Comparing fits with {function}()")
        for name, fit in named.items()
    }
    check_same_rows(dict(fits))
    notes = [f"{name}: {in_words(fit)}" for name, fit in fits.items()]
    notes += [
        f"{name} has no verified finite maximum, so figures that rest on it are approximate."
        if settled(fit)
        else f"{name} is at no verified maximum, so it has no test, and its criteria are too high."
        for name, fit in fits.items()
        if not fit.converged
    ]
    if mixed := {name: fit for name, fit in fits.items() if fit.form.model.random}:
        common = common_integrator(list(mixed.values()))
        fits |= {name: _integrated_by(common, name, fit) for name, fit in mixed.items()}
        used = dict.fromkeys(fits[name].integrator.description for name in mixed)
        notes.append(
            Message(
                "Random effects are integrated by {words} in every model."
                if len(used) == 1
                else "Random effects are integrated by {words}, whose likelihoods are comparable.",
                code="integration",
                words=" or by ".join(used),
            )
        )
        notes += [
            Message(
                "{name} was refitted for that: it had {words}.",
                code="integration",
                name=name,
                words=fit.integrator.description,
            )
            for name, fit in mixed.items()
            if fits[name] is not fit
        ]
    return fits, notes
