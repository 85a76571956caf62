"""Checks of the arguments that the tests and checks share."""

from collections.abc import Iterable, Sequence

from ordfit import limits
from ordfit.errors import OrdfitError, refusal, suggestion
from ordfit.fitting.fit import Fit
from ordfit.messages import Message

LAYOUT = Message.worded("data=", "--newdata")
"""The option that gives a planned study's rows."""


def check_discrete(fit: Fit, function: str) -> None:
    if fit.form.model.continuous:
        raise refusal(
            "{words}() works category by category, and {name!r} has more than {count}. Cut it into "
            "bands, or check the model with {of.scale_test(fit)} and {fit.residuals()}.",
            words=function,
            name=fit.form.blueprint.response.name,
            count=limits.DISCRETE_CATEGORIES,
        )


def choose(terms: str | Iterable[str] | None, names: Sequence[str]) -> list[int]:
    """The places among `names` of the terms that the user asked for, or of all."""
    if terms is None:
        return list(range(len(names)))
    wanted = list(terms) if isinstance(terms, Iterable) and not isinstance(terms, str) else [terms]
    for term in wanted:
        if term not in names:
            hint = f" {suggestion(term, names)}" if names else ""
            raise OrdfitError(f"terms names {term!r}, which is not on offer here.{hint}")
    return [names.index(term) for term in dict.fromkeys(wanted)]
