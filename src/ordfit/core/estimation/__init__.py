"""Maximum likelihood on arrays: the search, the check of its optimum, and the covariance."""
