"""From formulas and a frame to the arrays of a model."""

from ordfit.data import Dropped, Response
from ordfit.formulas.blueprint import Blueprint, Matrices
from ordfit.formulas.build import Design, build_design
from ordfit.formulas.formula import Formula, Term, parse_formula
from ordfit.formulas.groups import RandomPart
from ordfit.formulas.parts import Part
from ordfit.formulas.syntax import quote
from ordfit.formulas.variables import Variable

__all__ = [
    "Blueprint",
    "Design",
    "Dropped",
    "Formula",
    "Matrices",
    "Part",
    "RandomPart",
    "Response",
    "Term",
    "Variable",
    "build_design",
    "parse_formula",
    "quote",
]
