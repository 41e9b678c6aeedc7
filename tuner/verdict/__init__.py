"""Intervals, paired comparisons and the report."""
