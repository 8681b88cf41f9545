"""The optimisers. They see an objective function, and know nothing of models."""
