"""What a feature consists of.

Python code sees `data`, `formula`, the file's `path`, a scratch `folder` and `np`, with `of` or a
peer's `pd`. R code sees `d`, `f` and `path`. A command has `{path}`, `{formula}` and `{folder}`.
"""

from functools import partial
from typing import NamedTuple


class Job(NamedTuple):
    call: str
    """The only part that is timed."""
    figure: str = ""
    """A number from the result `out`, in which ordfit and a peer must agree."""
    before: str = ""
    per: str = "1"
    """The time is divided by this."""
    language: str = "Python"
    slow: bool = False


R = partial(Job, language="R")
Command = partial(Job, language="shell")


class Tolerance(NamedTuple):
    relative: float
    absolute: float = 0.0


LOGLIK = Tolerance(0.0, 0.02)


class Feature(NamedTuple):
    name: str
    study: str
    job: Job
    peers: dict[str, Job] = {}  # noqa: RUF012
    within: Tolerance = Tolerance(0.001)
    suffix: str = "csv"


def fit(options="", figure="out[0].loglik"):
    """A fit with its table of estimates and errors."""
    return Job(f"(fit := of.fit(formula, data, {options}), fit.tidy())", figure)


def on_fit(call, figure="", options=""):
    return Job(call, figure, f"fit = of.fit(formula, data, {options})")


def on_clm(call, figure=""):
    return R(call, figure, "m <- eval(bquote(clm(.(f), data = d)))")


def r_fit(function, *arguments, figure="logLik(out)", **rest):
    return R(f"{function}({', '.join(('f', 'data = d', *arguments))})", figure, **rest)


ITEMS = "thresholds_by='item', scale='~ item'"
WIDE = "wide <- as.data.frame(split(as.integer(d$y), d$item))"
