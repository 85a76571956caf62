"""The report on the model, in words and as an equation."""

from collections.abc import Iterable, Iterator
from itertools import product

from ordfit.data.naming import Labels
from ordfit.errors import listing
from ordfit.formulas import Part
from ordfit.formulas.groups import RandomPart
from ordfit.formulas.monotonic import monotonic_effects
from ordfit.record import reported
from ordfit.record.direction import direction
from ordfit.record.form import Form
from ordfit.render.tables.blocks import Facts
from ordfit.reporting.page import Equation, Item
from ordfit.reporting.subject import Subject
from ordfit.reporting.web import safe

_MOST_TERMS = 12
_THRESHOLDS = {
    "flexible": "estimated freely",
    "equidistant": "equally spaced",
    "symmetric": "symmetric about their centre",
    "symmetric2": "symmetric about zero",
}


def _terms(part: Part, labels: Labels) -> str:
    main = [labels.term(term.label) for term in part.terms if len(term.factors) == 1]
    joint = [labels.term(term.label) for term in part.terms if len(term.factors) > 1]
    kinds = [listing(main, _MOST_TERMS)] * bool(main)
    if joint:
        kinds.append(f"the interaction{'s' * (len(joint) > 1)} {listing(joint, _MOST_TERMS)}")
    return ", with ".join(kinds)


def _kinds(intercept: bool, part: Part, labels: Labels) -> str:
    slopes = [labels.term(term.label) for term in part.terms]
    return " and ".join(
        ["intercepts"] * intercept + [f"slopes of {listing(slopes)}"] * bool(slopes)
    )


def _random(part: RandomPart, labels: Labels) -> str:
    kinds = _kinds(part.intercept, part.slopes, labels)
    if part.on_scale:
        scale = _kinds(part.scale_intercept, part.scale_slopes, labels)
        scale += " in the logarithm of the scale"
        kinds = f"{kinds} in the location, and {scale}," if kinds else scale
    tied = "correlated " if part.correlated else "uncorrelated "
    return f"{tied * (part.width > 1)}random {kinds} by {labels.variable(part.group)}"


def structure(form: Form, labels: Labels) -> list[str]:
    """A sentence for each part of the model."""
    blueprint, said = form.blueprint, []
    if blueprint.location.terms:
        said.append(f"The fixed effects were those of {_terms(blueprint.location, labels)}.")
    elif not blueprint.variables:
        said.append("There were no predictors.")
    if ordered := dict.fromkeys(e.piece.text for e in monotonic_effects(blueprint.location)):
        said.append(
            f"The effect of {listing(ordered)} was monotonic (Bürkner & Charpentier, 2020): mo() "
            "is 0 at the lowest level, and grows at each step in proportion to that step's "
            "estimated share, so that its coefficient is the average step."
        )
    if blueprint.nominal.terms:
        said.append(
            f"The effects of {_terms(blueprint.nominal, labels)} could differ from cut to cut."
        )
    if blueprint.scale.terms:
        said.append(f"The logarithm of the scale depended on {_terms(blueprint.scale, labels)}.")
    if blueprint.offsets:
        said.append(f"The coefficient of {listing(blueprint.offsets)} was fixed at 1.")
    if blueprint.scale_offsets:
        said.append(f"The logarithm of the scale included {listing(blueprint.scale_offsets)}.")
    if blueprint.random:
        said.append(
            f"The model had {'; '.join(_random(part, labels) for part in blueprint.random)}."
        )
    own = f" for each level of {blueprint.thresholds_by}, over its own categories" * bool(form.sets)
    return [*said, f"The thresholds were {_THRESHOLDS[form.threshold]}{own}."]


def _named(column: str) -> str:
    return f"<span>{safe(column)}</span><sub><i>i</i></sub>"


def _centred_columns(part: Part) -> Iterator[str]:
    """The markup of each column, less whatever was subtracted from it or from its factors."""

    def less(markup: str, centre: float) -> str:
        return f"({markup} {'−' if centre > 0 else '+'} {abs(centre):.6g})" if centre else markup

    centres = part.column_centres
    for term, coding, span in zip(part.terms, part.codings, part.spans, strict=True):
        if term.label in part.centres:
            yield from (less(_named(name), centres.get(name, 0)) for name in part.columns[span])
            continue
        factors = [
            [
                less(_named(name), centres.get(name, 0) * (piece.text in part.centres))
                for name in piece.names(full)
            ]
            for piece, full in reversed(coding)
        ]
        yield from ("&#8239;".join(reversed(own)) for own in product(*factors))


def _products(letter: str, columns: Iterable[str], after: str = "") -> list[str]:
    every = [
        f"<i>{letter}</i><sub>{number}{after}</sub>&#8239;{column}"
        for number, column in enumerate(columns, 1)
    ]
    return every if len(every) <= _MOST_TERMS else [*every[:3], "…", every[-1]]


def _equations(form: Form) -> Iterator[Equation]:
    blueprint = form.blueprint
    terms = _products("β", map(_named, reported.coefficient_names(form)))
    terms += _products("γ", map(_named, blueprint.nominal.columns), ",<i>k</i>")
    terms += map(_named, blueprint.offsets)
    spread = [
        *_products("ζ", _centred_columns(blueprint.scale)),
        *map(_named, blueprint.scale_offsets),
    ]
    laws, first = [], 0
    for part in blueprint.random:
        group = f"<span>{safe(part.group)}</span>"
        names = [f"<i>b</i><sub>{first + n},{group}" for n in range(len(part.columns))]
        first += len(names)
        sides = (
            (terms, part.intercept, part.slopes),
            (spread, part.scale_intercept, part.scale_slopes),
        )
        left = iter(names)
        for total, intercept, slopes in sides:
            for slope in [""] * intercept + [f"&#8239;{_named(c)}" for c in slopes.columns]:
                total.append(f"{next(left)}[<i>i</i>]</sub>{slope}")
        effects = ", ".join(f"{name}</sub>" for name in names)
        laws.append(
            f"({effects}) ~ N(0, Σ<sub>{group}</sub>)"
            if len(names) > 1
            else f"{effects} ~ N(0, <i>σ</i><sub>{first - 1}</sub>²)"
        )
    eta = f"<i>η<sub>i{'k' * bool(form.model.nominal)}</sub></i>"
    item = f"<span>{safe(str(blueprint.thresholds_by))}</span>[<i>i</i>]," * bool(form.sets)
    cut = f"<i>τ</i><sub>{item}<i>k</i></sub>" if item else "<i>τ<sub>k</sub></i>"
    cut += f" − {eta}" * bool(terms)
    cut = f"({cut}) / <i>s<sub>i</sub></i>" if spread else cut
    event = form.model.family.event.format(y="<i>Y<sub>i</sub></i>", k="<i>k</i>")
    if direction(blueprint.response).falling:
        event = event.translate(str.maketrans("≤≥+", "≥≤−"))
    yield Equation(f"P({event}) = <i>F</i>({cut})")
    if terms:
        yield Equation(f"{eta} = {' + '.join(terms)}")
    if spread:
        yield Equation(f"log <i>s<sub>i</sub></i> = {' + '.join(spread)}")
    yield from map(Equation, laws)


def model_section(subject: Subject) -> Iterator[Item]:
    fit, form = subject.fit, subject.fit.form
    way = direction(form.blueprint.response)
    wanted = ("Formula", "Scale", "Nominal", "Link")
    yield Facts(tuple(fact for fact in fit.summary().facts if fact[0] in wanted))
    yield (
        "The answers have an order, but the distances between them are not taken to be "
        "known or equal. So the model describes "
        f"{form.model.family.describes.format(**way._asdict())}, rather than a mean. "
        + " ".join(structure(form, subject.labels))
    )
    yield from _equations(form)
    yield (
        f"Here Y is the answer in row i, k runs over all its categories but the last, and each k "
        f"has a threshold τ. The {form.link} link uses {form.model.link.distribution}."
        + f" A larger η means {way.categories}."
        * bool(form.model.location + form.model.nominal)
    )
