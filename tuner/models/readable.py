"""A fitted pipeline in words, for a caller that does not know its family."""

from sklearn.pipeline import Pipeline

from tuner.models.families import family_of
from tuner.models.fitted import unwrapped


def rules_of(pipeline: Pipeline, target: str) -> list[str]:
    family = family_of(type(unwrapped(pipeline[-1]).estimator))
    return family.rules(pipeline, target) if family else []
