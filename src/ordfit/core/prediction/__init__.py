"""Probabilities of every category on any rows, and their derivatives in the parameters."""
