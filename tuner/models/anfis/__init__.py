"""ANFIS: a Sugeno fuzzy system fitted by hybrid learning."""

from tuner.models.anfis.classifier import ANFISClassifier
from tuner.models.anfis.estimator import FITTED_TYPES, ANFISRegressor
from tuner.models.anfis.rules import Condition, MembershipCurves, Rule

__all__ = ["FITTED_TYPES", "ANFISClassifier", "ANFISRegressor", "Condition", "MembershipCurves", "Rule"]
