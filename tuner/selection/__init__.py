"""From one set of training rows' trials to a recipe: members, weights, calibration and cut-off."""

from tuner.selection.combining import combine
from tuner.selection.goal import Contender, Goal
from tuner.selection.recipes import recipe_of_blend, recipe_of_one
from tuner.selection.shortlist import shortlist

__all__ = ["Contender", "Goal", "combine", "recipe_of_blend", "recipe_of_one", "shortlist"]
