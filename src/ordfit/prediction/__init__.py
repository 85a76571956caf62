"""Predictions of a fit: for single rows, and totalled over rows with their uncertainty."""
