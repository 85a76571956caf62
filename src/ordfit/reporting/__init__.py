"""Tables for a paper, and a whole report on one page."""

from ordfit.reporting.document import report
from ordfit.reporting.publication import table
from ordfit.reporting.sentences import sentence

__all__ = ["report", "sentence", "table"]
