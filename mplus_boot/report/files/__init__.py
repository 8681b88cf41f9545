"""A report's files in the results folder."""
