"""A recipe fitted on all rows: what is exported, and the same as a scikit-learn pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.pipeline import Pipeline

from tuner.data.dataset import Dataset
from tuner.data.sampling import thinned
from tuner.models.families import Family, find_family
from tuner.models.folds import Outputs
from tuner.models.pipeline import Model, outputs_of, predict_outputs
from tuner.results import Recipe
from tuner.selection.combining import combine


@dataclass(frozen=True)
class FittedRecipe:
    """A recipe and its fitted members."""

    recipe: Recipe
    members: list[Pipeline]  # (preparer, estimator of class codes or numbers), as in `recipe.members`
    classes: list[Any] | None  # in the order of their codes

    def outputs(self, features: pd.DataFrame) -> Outputs:
        """Probabilities and class codes, or numbers."""
        n_classes = len(self.classes or ())
        pairs = zip(self.recipe.members, self.members, strict=True)
        own = [predict_outputs(pipeline, features[member.features], n_classes) for member, pipeline in pairs]
        return combine(self.recipe, own)

    def interval(self, features: pd.DataFrame) -> np.ndarray | None:
        """The low and high end of each row's 90% interval, as two columns. None if the recipe has none."""
        if self.recipe.interval is None:
            return None
        return self.outputs(features).prediction[:, None] + np.array(self.recipe.interval)

    @property
    def pipeline(self) -> Pipeline:
        """Takes a frame of features, and answers in the user's own labels."""
        if len(self.members) > 1:
            steps, estimators = [], self.members
        else:
            steps, estimators = self.members[0].steps[:-1], [self.members[0][-1]]
        if self.classes is not None:
            last = RecipeClassifier(estimators, self.recipe, self.classes).with_fitted(estimators)
        elif len(estimators) > 1:
            last = RecipeRegressor(estimators, self.recipe).with_fitted(estimators)
        else:
            last = estimators[0]
        return Pipeline([*steps, ("model", last)])


def fit_recipe(
    recipe: Recipe, dataset: Dataset, seed: int, families: Mapping[str, Family] | None = None
) -> FittedRecipe:
    """Fit a recipe's members on all rows, or on a sample of them where events are rare in a long table.

    Parameters
    ----------
    recipe : Recipe
    dataset : Dataset
    seed : int
    families : mapping, optional
        By model, the families that no name finds, such as those of estimator objects.

    Returns
    -------
    FittedRecipe
    """
    rows, weights = thinned(dataset, np.arange(len(dataset)), seed)
    features, target = dataset.features.take(rows), dataset.target(rows).values[rows]
    row_weights = None if weights is None else weights[rows]
    groups = dataset.groups_of(rows)
    members = []
    for member in recipe.members:
        family = (families or {}).get(member.model) or find_family(member.model, dataset.task)
        model = Model(family, seed, dataset.classes, dataset.directions)
        members.append(model.fit(member.params, features[member.features], target, row_weights, groups))
    return FittedRecipe(recipe, members, dataset.classes)


class _RecipeEstimator(BaseEstimator):
    """Fitting it again refits the members, and keeps the recipe's weights, calibration and cut-off."""

    def __init__(self, estimators: Sequence[Any], recipe: Recipe) -> None:
        self.estimators = estimators
        self.recipe = recipe

    def with_fitted(self, estimators: Sequence[Any]) -> Self:
        self.estimators_ = list(estimators)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        pairs = zip(self.estimators, self._inputs(X), strict=True)
        return self.with_fitted([clone(estimator).fit(own, y) for estimator, own in pairs])

    def _inputs(self, X: Any) -> list[Any]:
        """A blend is given the frame, and a lone member its prepared columns."""
        members = self.recipe.members
        return [X[member.features] for member in members] if len(members) > 1 else [X]

    def _outputs(self, X: Any, n_classes: int) -> Outputs:
        pairs = zip(self.estimators_, self._inputs(X), strict=True)
        return combine(self.recipe, [outputs_of(estimator, own, n_classes) for estimator, own in pairs])


class RecipeRegressor(RegressorMixin, _RecipeEstimator):
    """A blend of regressors."""

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X, 0).prediction


class RecipeClassifier(ClassifierMixin, _RecipeEstimator):
    """Classifiers of class codes, calibrated and blended, that answer in the user's own labels."""

    def __init__(self, estimators: Sequence[Any], recipe: Recipe, labels: list[Any]) -> None:
        super().__init__(estimators, recipe)
        self.labels = labels

    @property
    def classes_(self) -> np.ndarray:
        return np.sort(self.labels)

    @property
    def estimator_(self) -> Any:
        """The heaviest member."""
        return self.estimators_[0]

    def fit(self, X: Any, y: Any) -> Self:
        codes = pd.Index(self.labels).get_indexer(pd.Index(np.ravel(y)))
        if (codes < 0).any():
            raise ValueError(f"y holds a label that is not one of {self.labels}")
        return super().fit(X, codes)

    def predict(self, X: Any) -> np.ndarray:
        return np.array(self.labels)[self._outputs(X, len(self.labels)).prediction]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, in the order of `classes_`."""
        scores = self._outputs(X, len(self.labels)).scores
        assert scores is not None
        return scores[:, np.argsort(self.labels)]
