"""Scores methods on held-out events: a light version every week, and both papers' experiments."""
