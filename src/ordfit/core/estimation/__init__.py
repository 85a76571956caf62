"""Maximum likelihood on arrays: Newton's method, the Laplace approximation and quadrature."""
