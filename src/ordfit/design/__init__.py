"""From formulas and a frame to the arrays of a model."""

from ordfit.data import Dropped, Response
from ordfit.design.blueprint import Blueprint, GroupColumns, Matrices
from ordfit.design.build import Design, build_design
from ordfit.design.formula import Formula, RandomTerm, Term, parse_formula
from ordfit.design.groups import RandomPart
from ordfit.design.parts import Part
from ordfit.design.syntax import quote
from ordfit.design.variables import Variable

__all__ = [
    "Blueprint",
    "Design",
    "Dropped",
    "Formula",
    "GroupColumns",
    "Matrices",
    "Part",
    "RandomPart",
    "RandomTerm",
    "Response",
    "Term",
    "Variable",
    "build_design",
    "parse_formula",
    "quote",
]
