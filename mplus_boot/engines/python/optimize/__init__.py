"""The optimisers: Newton's method, and BFGS with stopping rules for mixtures."""
