"""`python -m ordfit` is the command line."""

from ordfit.cli import main

raise SystemExit(main())
