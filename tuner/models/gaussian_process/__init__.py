"""Gaussian processes that learn how much each column matters, for tables of up to a few thousand rows."""
