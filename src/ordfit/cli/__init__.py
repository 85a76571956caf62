"""The command line. It only presents what the library returns."""

from ordfit.cli.run import main

__all__ = ["main"]
