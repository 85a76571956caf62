"""From formulas and a frame to the arrays of a model."""

from ..data import Dropped, Response
from .blueprint import Blueprint, GroupColumns, Matrices
from .build import Design, build_design
from .formula import Formula, RandomTerm, Term, parse_formula
from .groups import RandomPart
from .parts import Part
from .syntax import quote
from .variables import Variable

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
