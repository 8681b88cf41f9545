"""Mixtures and discrete outcomes, by a likelihood that is summed case by case."""
