"""From formulas and data to the record of a fit, and what that record gives."""
