"""`of.fit` and `of.specify`, and the fits that they return."""
