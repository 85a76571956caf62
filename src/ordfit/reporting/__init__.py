"""Tables for a paper, and a whole report on one page."""

from ordfit.reporting.publication import table

__all__ = ["table"]
