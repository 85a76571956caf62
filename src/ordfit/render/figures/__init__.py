"""Figures from frames. Nothing here knows of models, and nothing changes matplotlib's settings."""
