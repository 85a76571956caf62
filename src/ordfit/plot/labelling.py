"""How every plot takes the option `labels`."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from ordfit.record.naming import labels_for
from ordfit.render.figures.sheet import Drawn

P = ParamSpec("P")


def labelled(plot: Callable[P, Drawn]) -> Callable[P, Drawn]:
    """Let `labels` refer to the variables and levels of the fits or data that `plot` is given."""

    @wraps(plot)
    def draw(*given: P.args, **options: P.kwargs) -> Drawn:
        if options.get("labels") is not None:
            sources = given[:1] or [own for name, own in options.items() if name != "labels"]
            options["labels"] = labels_for(options["labels"], *sources)
        return plot(*given, **options)

    return draw
