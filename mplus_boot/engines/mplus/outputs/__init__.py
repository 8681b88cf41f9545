"""Mplus's outputs as fits with verdicts."""
