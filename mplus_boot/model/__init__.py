"""A model as a table of parameters, and the distributions that it describes."""
