"""Lets many scenarios share one narrow design, by moving what they change into the coefficients.

With a factor set to one level on every row, its hundreds of columns are constants: together they
add one number to the linear predictor. Its interaction with x is x times a constant. A step in a
number that enters as it stands adds a constant too. So the scenarios' location columns are all
`mixᵀ · narrow` for the same narrow columns, and the narrow model's coefficients are `mix · β`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ordfit.arrays import Floats
from ordfit.effects.cases import Cases, Places, Scenario
from ordfit.formulas import Blueprint
from ordfit.formulas.evaluation import Evaluator
from ordfit.formulas.formula import Term, variables_of
from ordfit.formulas.parts import Coding, Part
from ordfit.formulas.syntax import parse

_FEWEST = 3
_MOST_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Fold:
    """Scenarios on the same narrow location columns, of which the first is all ones."""

    members: list[int]
    """Their places among all the scenarios."""
    cases: Cases
    moves: Scenario
    """What is still done to the rows."""
    constants: Floats
    """(members, columns): what each scenario adds to each of the model's location columns."""
    factors: Floats
    """(members, columns): what it multiplies each one's narrow column by."""
    narrow: Places
    """Each one's narrow column."""

    @property
    def only_shifts(self) -> bool:
        """Whether the scenarios differ in nothing but a shift of the linear predictor."""
        return bool((self.factors == self.factors[0]).all())

    def mix(self, member: int) -> Floats:
        """(narrow columns, columns)"""
        mix = np.zeros((self.cases.form.model.location, len(self.narrow)))
        mix[self.narrow, np.arange(len(self.narrow))] = self.factors[member]
        mix[0] = self.constants[member]
        return mix


def _foldable(blueprint: Blueprint) -> tuple[set[str], dict[str, int]]:
    """The predictors that can be set, and those that can take a step, each with its column."""
    location, *others = blueprint.parts
    elsewhere = [piece.text for part in others for piece in part.components]
    joint = [p.text for p in location.components if len(parse(p.text).variables) > 1]
    barred = variables_of([*elsewhere, *joint, *blueprint.offsets, *blueprint.scale_offsets])
    settable = blueprint.variables.keys() - {*barred, str(blueprint.thresholds_by)}
    read = [name for term in location.terms for name in term.variables]
    linear = {
        term.tree.text: span.start
        for term, span in zip(location.terms, location.spans, strict=True)
        if term.tree.kind == "name" and term.tree.text in settable
    }
    return settable, {name: j for name, j in linear.items() if read.count(name) == 1}


def _split_term(coding: Coding, settings: Evaluator) -> tuple[Coding, Floats, Places]:
    """What is left of a term; each column's factor as (settings, columns); and its column there."""
    left: list[Coding] = []
    factors, narrow, width = np.ones((len(settings.index), 1)), np.zeros(1, dtype=np.intp), 1
    for piece, full in coding:  # The first component's columns vary fastest.
        count = piece.width(full)
        if settings.columns.keys() >= set(parse(piece.text).variables):
            own = piece.columns(settings, full).T
            factors = (own[:, :, None] * factors[:, None]).reshape(len(factors), -1)
            narrow = np.tile(narrow, count)
        else:
            left.append(((piece, full),))
            factors = np.tile(factors, count)
            narrow, width = (width * np.arange(count)[:, None] + narrow).ravel(), width * count
    return sum(left, ()), factors, narrow


def _fold(
    cases: Cases, members: list[int], own: list[Scenario], moves: Scenario, steps: dict[str, int]
) -> Fold:
    """The fold of the scenarios `members`, from what each does besides the common `moves`."""
    blueprint, predictors = cases.form.blueprint, cases.predictors
    amounts = [{move.name: move.amount for move in scenario} for scenario in own]
    values = {
        move.name: predictors.column(move.name, np.array([each[move.name] for each in amounts]))
        for move in own[0]
        if move.kind == "set"
    }
    settings = Evaluator(values, cases.index[:1].repeat(len(own)), blueprint.constants)
    codings: list[Coding] = [()]
    every_factor, every_narrow, width = [], [], 1
    for coding in blueprint.location.codings:
        left, factors, narrow = _split_term(coding, settings)
        every_factor.append(factors)
        every_narrow.append(narrow + width * bool(left))
        if left:
            codings.append(left)
            width += prod(piece.width(full) for piece, full in left)
    factors, narrow = np.hstack(every_factor), np.concatenate(every_narrow)
    constants = factors * (narrow == 0)
    for constant, scenario in zip(constants, own, strict=True):
        for move in scenario:
            if move.kind == "add":
                constant[steps[move.name]] = move.amount
    terms = tuple(Term(tuple(piece.text for piece, _ in coding)) for coding in codings)
    variables = {name: v for name, v in blueprint.variables.items() if name not in values}
    narrowed = replace(blueprint, location=Part(terms, tuple(codings)), variables=variables)
    cases = replace(cases, form=replace(cases.form, blueprint=narrowed))
    return Fold(members, cases, moves, constants, factors * (narrow > 0), narrow)


def find_folds(cases: Cases, scenarios: Sequence[Scenario]) -> list[Fold]:
    """The folds that are worth making. Some scenarios may be in none."""
    blueprint = cases.form.blueprint
    if len(scenarios) < _FEWEST or not blueprint.location.terms:
        return []
    settable, steps = _foldable(blueprint)
    allowed = {(name, "set") for name in settable}
    allowed |= {(name, "add") for name in steps if blueprint.variables[name].numeric}
    alike: dict[tuple[frozenset[str], Scenario], dict[int, Scenario]] = {}
    for place, scenario in enumerate(scenarios):
        names = [move.name for move in scenario]
        own = tuple(m for m in scenario if m[:2] in allowed and names.count(m.name) == 1)
        fixed = frozenset(move.name for move in own if move.kind == "set")
        alike.setdefault((fixed, tuple(m for m in scenario if m not in own)), {})[place] = own
    folds, most = [], max(_FEWEST, _MOST_CELLS // blueprint.location.width)
    for (_, moves), found in alike.items():
        for first in range(0, len(found) - _FEWEST + 1, most):
            members = list(found)[first : first + most]
            folds.append(_fold(cases, members, [found[k] for k in members], moves, steps))
    return folds
