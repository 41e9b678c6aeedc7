"""The tuner command."""
