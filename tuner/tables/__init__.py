"""A file to a typed frame."""
