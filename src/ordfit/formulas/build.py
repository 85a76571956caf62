"""From formulas and data to a `Design`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.data import Dropped, Response, to_pandas
from ordfit.data.arguments import check_flag
from ordfit.data.columns import read_columns
from ordfit.data.frames import select
from ordfit.data.rows import UsableRows, detached, usable_rows
from ordfit.data.screening import (
    finite_range,
    screen_factor,
    screen_long_ids,
    screen_numbers,
    screen_spellings,
)
from ordfit.errors import OrdfitError, refusal
from ordfit.formulas.blueprint import Blueprint, Matrices
from ordfit.formulas.centring import centred
from ordfit.formulas.components import (
    Component,
    declared_factor,
    learn_component,
    listed_order,
    subject,
)
from ordfit.formulas.contrasts import scheme_name
from ordfit.formulas.evaluation import Evaluator
from ordfit.formulas.formula import Formula, by_degree, has_dot, parse_formula, variables_of
from ordfit.formulas.groups import RandomPart, cross
from ordfit.formulas.items import as_factor, item_column, item_effects
from ordfit.formulas.monotonic import check_monotonic
from ordfit.formulas.origin import Call, Origin
from ordfit.formulas.outcome import read_response
from ordfit.formulas.parts import Part, code_terms, make_part
from ordfit.formulas.subset import chosen_rows
from ordfit.formulas.survey import NO_OPTIONS, Survey, SurveyOptions, read_survey
from ordfit.formulas.syntax import parse, quote
from ordfit.formulas.tags import join_terms
from ordfit.formulas.ticks import with_options
from ordfit.formulas.variables import Variable
from ordfit.messages import Message
from ordfit.runtime.memory import keep_freed_memory


@dataclass(frozen=True, eq=False)
class Design:
    """A model's arrays on the usable rows, and the blueprint that makes them for other rows."""

    blueprint: Blueprint
    frame: pd.DataFrame
    """The usable rows, with all the user's columns and index. A response that the formula
    converts is held as converted."""
    y: Ints
    """Codes into `blueprint.response.levels`."""
    weights: Floats | None
    sampling_weights: Floats | None
    cluster: Ints | None
    strata: Ints | None
    matrices: Matrices
    dropped: Dropped
    cautions: tuple[Message, ...]
    """Not yet given as warnings."""
    survey: Survey | None = None
    """The rest of the design, if the sample is a survey's."""
    origin: Origin | None = None
    call: Call | None = None
    """With `origin`, what `fit.update` starts from. A loaded model has neither."""

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds no row that was left out of the fit."""
        return vars(self) | {"origin": None} if self.dropped.total else vars(self)

    def centred(self, scale: Part) -> Part:
        """Other terms for the scale, centred as a fit of them to these rows would centre them."""
        columns = read_columns(self.frame, variables_of(scale.formula.factors))
        rows = Evaluator(columns, self.frame.index, self.blueprint.constants, self.weights)
        return centred(scale, rows)


def build_design(
    formula: str | Formula,
    data: object,
    *,
    scale: str | Formula | None = None,
    nominal: str | Formula | None = None,
    levels: object = None,
    reverse: bool = False,
    subset: object = None,
    weights: object = None,
    sampling_weights: object = None,
    cluster: object = None,
    strata: object = None,
    survey: SurveyOptions = NO_OPTIONS,
    contrasts: object = None,
    threshold: str = "flexible",
    thresholds_by: str | None = None,
) -> Design:
    """Drop unusable rows once, settle levels and transforms on the rest, and make the arrays."""
    if not isinstance(formula, str | Formula):
        raise OrdfitError(
            f"The formula comes first and is text, like 'y ~ x', not {type(formula).__name__}."
        )
    check_flag("reverse", reverse)
    keep_freed_memory()
    frame = to_pandas(data)
    formula = with_options(formula, frame)
    options = {
        "weights": weights,
        "sampling_weights": sampling_weights,
        "cluster": cluster,
        "strata": strata,
    }
    survey.check(options)
    options |= survey.by_group(len(frame))
    replicates = survey.replicate_columns(frame, sampling_weights)
    items = item_column(thresholds_by, frame)
    named = (*options.values(), survey.fpc, *replicates, *items)
    taken = [name for name in named if isinstance(name, str)]
    main = _parsed(formula, frame, taken)
    if main.response is None:
        raise OrdfitError(f"The formula {str(formula)!r} has no response. Write it like 'y ~ x'.")
    taken += [main.response, *main.grouping]
    scaled, specific = (
        _one_sided(option, with_options(given, frame), frame, taken)
        for option, given in (("scale", scale), ("nominal", nominal))
    )
    factors = tuple(dict.fromkeys(main.factors + scaled.factors + specific.factors))
    offsets = main.offsets + scaled.offsets
    inputs = (*variables_of(factors + offsets), *main.grouping, *scaled.grouping, *items)
    if main.response in inputs:
        raise OrdfitError(f"The response {main.response!r} cannot also be a predictor or a group.")
    rows = usable_rows(
        frame, list(dict.fromkeys((main.response, *inputs))), options, chosen_rows(frame, subset)
    )
    index, frequencies = rows.frame.index, rows.frequencies()

    cautions: list[Message] = []
    if not (main.intercept and scaled.intercept and specific.intercept):
        cautions.append(
            Message(
                "The thresholds are the model's intercept, so '0 +' or '- 1' is ignored.",
                code="no_intercept",
            )
        )
    response, y = read_response(main, rows, levels, reverse, cautions)
    columns = {**rows.columns, **{name: as_factor(rows.columns[name], index) for name in items}}
    evaluator = Evaluator(columns, index, {}, frequencies)
    variables = _variables((*factors, *offsets, *map(quote, items)), evaluator, cautions)
    components = _components(factors, evaluator, contrasts, rows.frame)
    for offset in offsets:
        evaluator.number_column(parse(offset))  # Learns its constants from all the rows.
    random, codes = _random_parts(main, scaled, rows, components, cautions)
    location, spread, cuts = _fixed_parts(
        main, scaled, specific, components, threshold != "symmetric2", thresholds_by
    )
    slopes = (own for part in random for own in (part.slopes, part.scale_slopes))
    check_monotonic(location, cuts, [spread, *slopes])
    blueprint = Blueprint(
        formula if isinstance(formula, str) and not has_dot(formula) else str(main),
        response,
        location=location,
        scale=centred(spread, evaluator) if spread.terms else spread,
        nominal=cuts,
        random=random,
        offsets=main.offsets,
        variables=variables,
        constants=evaluator.constants,
        scale_offsets=scaled.offsets,
        thresholds_by=thresholds_by,
    )
    matrices = blueprint.matrices(columns, index, codes)
    _check_labels(blueprint)
    design, whole_weights = read_survey(frame, rows, survey, replicates, random, codes, cautions)
    _check_scale_offset(matrices.scale_offset, scaled)
    fitted = rows.snapshot(_plain_columns(location, matrices.location))
    origin = Origin(detached(frame) if rows.dropped.total else fitted, rows.complete)
    if main.conversion is not None:
        fitted = _with_answers(fitted.copy(deep=False), response, y)
    return Design(
        blueprint=blueprint,
        frame=fitted,
        y=y,
        weights=frequencies,
        sampling_weights=whole_weights,
        cluster=rows.codes("cluster", cautions),
        strata=rows.codes("strata", cautions),
        matrices=matrices,
        dropped=rows.dropped,
        cautions=tuple(dict.fromkeys(cautions)),
        survey=design,
        origin=origin,
    )


def _parsed(formula: str | Formula, frame: pd.DataFrame, taken: Sequence[str]) -> Formula:
    if isinstance(formula, Formula):
        return formula
    names = map(str, frame.columns) if has_dot(formula) else ()
    parsed = parse_formula(formula, [name for name in names if name not in taken])
    if "-" in formula:
        # A misspelt name in `. - id` would otherwise leave the column in.
        select(frame, parse(formula).variables)
    return parsed


def _one_sided(option: str, given: object, frame: pd.DataFrame, taken: Sequence[str]) -> Formula:
    if given is None:
        return Formula()
    formula = _parsed(given, frame, taken) if isinstance(given, str | Formula) else None
    if formula is None or formula.response is not None:
        raise OrdfitError(f"{option} must be a one-sided formula like '~ group', not {given!r}.")
    for misplaced in (*formula.random, *formula.offsets) if option == "nominal" else ():
        raise OrdfitError(f"{misplaced} belongs in the main formula or the scale, not in {option}.")
    return formula


def _plain_columns(part: Part, matrix: Floats) -> Iterator[tuple[str, Floats]]:
    """The rows of a part's `matrix` that are columns of the data as they stand."""
    for term, coding, span in zip(part.terms, part.codings, part.spans, strict=True):
        if term.tree.kind == "name" and coding[0][0].contrast is None:
            yield term.tree.text, matrix[span.start]


def _with_answers(frame: pd.DataFrame, response: Response, y: Ints) -> pd.DataFrame:
    place = list(map(str, frame.columns)).index(response.name)
    answers = pd.Categorical(response.levels, response.levels, ordered=True)[y]
    frame.isetitem(place, response.levels[y] if response.numeric else answers)
    return frame


def _variables(
    pieces: Sequence[str], rows: Evaluator, cautions: list[Message]
) -> dict[str, Variable]:
    """Screen the columns that the expressions `pieces` read, and class each as number or factor."""
    used_as_is = set(variables_of(text for text in pieces if declared_factor(text) is None))
    bare = {node.text for node in map(parse, pieces) if node.kind == "name"}
    ranked = variables_of(text for text in pieces if text.startswith("mo("))
    cases = len(rows.index) if rows.weights is None else rows.weights.sum()
    variables = {}
    for name in variables_of(pieces):
        column = rows.columns[name]
        if column.kind != "number":
            cautions.extend(screen_factor(column, rows.index, cases, asked=name not in bare))
        elif name in used_as_is:
            cautions.extend(screen_numbers(column, rows.index))
            variables[name] = Variable(name)
            continue
        elif name in ranked:
            cautions.extend(screen_numbers(column, rows.index))
        else:
            finite_range(column, rows.index)
        variables[name] = Variable(name, tuple(column.coded()[1].tolist()))
    for text in reversed(pieces):  # The first order that is listed for a column holds.
        own = variables.get(declared_factor(text) or "")
        if own and own.levels and (order := listed_order(text, rows)) is not None:
            variables[own.name] = Variable(own.name, tuple(order.tolist()))
    return variables


def _components(
    factors: Sequence[str], rows: Evaluator, contrasts: object, frame: pd.DataFrame
) -> dict[str, Component]:
    """Learn each factor of the terms, with the contrast chosen under its text or its column."""
    if not isinstance(contrasts, Mapping):
        scheme = "treatment" if contrasts is None else scheme_name(contrasts)
        return {text: learn_component(text, rows, scheme) for text in factors}
    components, factor_names = {}, {"*"}
    others = scheme_name(contrasts.get("*", "treatment"))
    for text in factors:
        inner = subject(parse(text))
        names = [text, inner.text] if inner.kind == "name" else [text]
        choice = next((contrasts[name] for name in names if name in contrasts), others)
        components[text] = learn_component(text, rows, choice)
        if components[text].contrast is not None:
            factor_names.update(names)
    for name in contrasts.keys() - factor_names:
        _check_unused_contrast(str(name), components, frame)
    return components


def _check_unused_contrast(
    name: str, components: Mapping[str, Component], frame: pd.DataFrame
) -> None:
    """A contrast may name a column that this model does not use, since refits drop terms."""
    read = variables_of([name]) if "(" in name and name not in frame else (name,)
    select(frame, read)
    option = Message.worded("contrasts", "--reference")
    for text, component in components.items():
        if parse(text).variables == read:
            if component.contrast is not None:
                raise OrdfitError(
                    option.then(f" names {name!r}, but that factor is written {text}.")
                )
            raise refusal(
                "{words} names {name!r}, which the model uses as a number. Wrap it in factor() to "
                "treat its values as categories.",
                words=option,
                name=name,
            )


def _fixed_parts(
    main: Formula,
    scaled: Formula,
    specific: Formula,
    components: Mapping[str, Component],
    shifts: bool,
    thresholds_by: str | None,
) -> tuple[Part, Part, Part]:
    """The location, scale and nominal parts. Location and nominal terms are coded together.

    Such a term leaves the location if its nominal effects can shift all cuts alike. So does the
    factor `thresholds_by`, beside which the others are coded.
    """
    items = item_effects(thresholds_by, specific, components)
    together = code_terms(by_degree(items * shifts + main.terms + specific.terms), components)
    nominal = code_terms(specific.terms, components)
    location = [term for term in main.terms if not (shifts and term in (*nominal, *items))]
    nominal |= {term: together[term] for term in main.terms if term in nominal}
    return (
        make_part(location, together),
        make_part(scaled.terms, code_terms(scaled.terms, components)),
        make_part(specific.terms, nominal),
    )


def _random_parts(
    main: Formula,
    scaled: Formula,
    rows: UsableRows,
    components: Mapping[str, Component],
    cautions: list[Message],
) -> tuple[tuple[RandomPart, ...], list[Ints]]:
    """The random terms, and each one's group codes."""
    coded = {}
    for name in dict.fromkeys(main.grouping + scaled.grouping):
        column = rows.columns[name]
        coded[name] = column.coded()
        if column.kind == "number":
            finite_range(column, rows.frame.index)
            cautions.extend(screen_long_ids(name, coded[name][1], column.values.dtype))
        cautions.extend(screen_spellings(name, coded[name][1], case_may_matter=True))
    parts, all_codes = [], []
    for sides in join_terms(main, scaled):
        term, on_scale = sides
        codes, cells = cross([coded[name] for name in term.grouping])
        slopes, scale_slopes = (
            make_part(side.terms, code_terms(side.terms, components, side.intercept))
            for side in sides
        )
        values = tuple(coded[name][1] for name in term.grouping)
        location = term.grouping, term.intercept, slopes, term.correlated, values, cells
        parts.append(RandomPart(*location, on_scale.intercept, scale_slopes, term.tag))
        all_codes.append(codes)
    return tuple(parts), all_codes


def _check_scale_offset(offset: Floats | None, scaled: Formula) -> None:
    if offset is not None and np.abs(offset).max() > limits.SCALE_OFFSET:
        raise refusal(
            "In {scale=}, {terms} goes beyond ±{count}. It is added to the logarithm of the "
            "latent spread, so write a known spread as offset(log(spread)).",
            terms=" + ".join(scaled.offsets),
            count=limits.SCALE_OFFSET,
        )


def _check_labels(blueprint: Blueprint) -> None:
    """Refuse two columns with one label, as from `a:b` beside a column called "a:b"."""
    fixed = [part.columns for part in (blueprint.location, blueprint.scale, blueprint.nominal)]
    for labels in fixed + [part.columns for part in blueprint.random]:
        if len(set(labels)) < len(labels):
            name = Counter(labels).most_common(1)[0][0]
            raise OrdfitError(f"Two coefficients would be called {name!r}. Rename a column.")
