"""Numba loops over plain arrays. Each file is whole, since Numba's cache misses edits to other files."""
