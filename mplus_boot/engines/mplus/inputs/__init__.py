"""The input and data files that Mplus gets."""
