"""The best one feature."""
