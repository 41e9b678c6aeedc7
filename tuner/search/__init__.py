"""The one search loop, its objective and its workers."""
