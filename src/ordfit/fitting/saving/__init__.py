"""Models in files. docs/saving.md describes the format."""

from ordfit.fitting.saving.api import load, save

__all__ = ["load", "save"]
