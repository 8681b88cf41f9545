"""The search for its highest maxima, by BFGS from many starts."""
