"""The names in a model that `labels` can replace."""

from ordfit.data.labels import label
from ordfit.data.naming import MOST_LEVELS, Vocabulary
from ordfit.formulas.blueprint import Blueprint
from ordfit.formulas.components import Component, subject
from ordfit.formulas.syntax import parse


def stem_of(component: Component) -> tuple[str, str]:
    """What its coefficients' names begin with, and the variable if that is all it stands for."""
    node, inner = parse(component.text), subject(parse(component.text))
    return node.text if node.kind == "name" else component.text, inner.text * (inner.kind == "name")


def reference_of(component: Component) -> str:
    """Under treatment contrasts, the name that its reference level's coefficient would have."""
    contrast = component.contrast
    if contrast is None or contrast.scheme != "treatment" or contrast.reference is None:
        return ""
    return component.names(True)[contrast.reference]


def vocabulary(blueprint: Blueprint) -> Vocabulary:
    """Its variables with their levels, and the factors of its coefficients' names."""
    response = blueprint.response
    # A continuous response is a number, with as many values as rows.
    levels = {response.name: tuple(response.labels) if len(response.levels) <= MOST_LEVELS else ()}
    levels |= dict.fromkeys(blueprint.grouping, ())
    levels |= {name: tuple(map(label, own.levels)) for name, own in blueprint.variables.items()}
    columns: dict[str, tuple[str, str, str]] = {}
    for component in {own.text: own for p in blueprint.parts for own in p.components}.values():
        stem, name = stem_of(component)
        for text in (stem, *component.names(True), *component.names(False)):
            columns[text] = stem, name, text[len(stem) + 1 : -1]
        if name and component.levels and not levels.get(name):
            levels[name] = tuple(map(label, component.levels))
    references: dict[str, str] = {}
    for coding in (coding for part in blueprint.parts for coding in part.codings):
        for component, in_full in coding:
            if not in_full and (reference := reference_of(component)):
                references |= dict.fromkeys(component.names(False), reference)
    items = blueprint.thresholds_by or ""
    return Vocabulary(response.name, levels, columns, items, references=references)
