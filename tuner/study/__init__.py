"""The study file, and the wiring that runs it."""
