"""Tables of estimates, and the conclusions drawn from them: contrasts, hypotheses and ranks."""
