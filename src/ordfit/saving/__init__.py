"""Models in files. docs/saving.md describes the format."""

from ordfit.saving.api import read_fit, save

__all__ = ["read_fit", "save"]
