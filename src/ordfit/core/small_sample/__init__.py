"""Errors and degrees of freedom that hold with few groups or clusters."""
