"""What steers a search toward models that hold up on unseen rows. docs/short-lists.md explains it.

A search that may go anywhere for any gain fits the noise in its folds. So a guided search starts from
a few sensible candidates, minimises a smooth error, and pays a penalty for straying from them.
"""

from tuner.search.guidance.recipes import RECIPES, Guidance, Guided, Plain, guidance_for

__all__ = ["RECIPES", "Guidance", "Guided", "Plain", "guidance_for"]
