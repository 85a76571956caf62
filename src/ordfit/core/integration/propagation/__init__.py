"""Expectation propagation with a correction for each group, which integrates any design."""
