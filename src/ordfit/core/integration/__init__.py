"""The marginal likelihood of a mixed model: its random effects, integrated out."""
