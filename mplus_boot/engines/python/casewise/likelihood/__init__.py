"""The casewise loglikelihood and its gradient."""
