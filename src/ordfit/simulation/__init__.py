"""New answers from a fit, and residuals, which are random too."""
