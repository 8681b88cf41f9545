"""One class of continuous outcomes, by a likelihood of the sample moments."""
