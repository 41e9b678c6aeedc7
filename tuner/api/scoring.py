"""scikit-learn's `scoring`, and the way that `fit`'s extra arguments take to the folds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import process_routing

from tuner.errors import InputError, suggest
from tuner.execution.signatures import signature_of

ONLY_SCORE = "score"  # the name of a single scorer in `cv_results_`


class Routed(NamedTuple):
    """Keyword arguments, by who takes them."""

    fit: Mapping[str, Any]
    score: Mapping[str, Any]
    split: Mapping[str, Any]


class Scoring:
    """One scorer or several. The search follows the one that `refit` names, or else the first."""

    def __init__(self, estimator: Any, scoring: Any, refit: Any) -> None:
        self.scorer = check_scoring(estimator, scoring)
        self.is_several = isinstance(scoring, list | tuple | set | dict)
        self.names = [ONLY_SCORE]
        self.followed = scoring  # as the user gave it: a scorer's name, a callable or None
        self.label = scoring if isinstance(scoring, str) else ONLY_SCORE
        if not self.is_several:
            return
        self.names = sorted(scoring) if isinstance(scoring, set) else list(scoring)
        if refit is True or (isinstance(refit, str) and refit not in self.names):
            raise InputError(f"refit must name the score to search by. {suggest(refit, self.names)}")
        self.label = refit if isinstance(refit, str) else self.names[0]
        self.names.sort(key=lambda name: name != self.label)
        self.followed = scoring[self.label] if isinstance(scoring, dict) else self.label

    def __call__(self, estimator: Any, X: Any, y: Any, **params: Any) -> list[float]:
        """In the order of `names`."""
        targets = () if y is None else (y,)
        scores = self.scorer(estimator, X, *targets, **params)
        return [float(scores[name]) for name in self.names] if self.is_several else [float(scores)]

    def takes_weights(self) -> bool:
        if hasattr(self.scorer, "_accept_sample_weight"):  # scikit-learn's own scorers
            return self.scorer._accept_sample_weight()
        return "sample_weight" in signature_of(self.scorer).parameters


def is_routing() -> bool:
    return get_config()["enable_metadata_routing"]


def route(search: Any, scoring: Scoring, groups: Any, params: Mapping[str, Any]) -> Routed:
    """As scikit-learn's searches do: by request, or else all to `fit` and the weights to the scorer too."""
    if is_routing():
        grouped = {} if groups is None else {"groups": groups}
        routed = process_routing(search, "fit", **params, **grouped)
        return Routed(dict(routed.estimator.fit), dict(routed.scorer.score), dict(routed.splitter.split))
    weights = params.get("sample_weight")
    weighted = {"sample_weight": weights} if weights is not None and scoring.takes_weights() else {}
    return Routed(params, weighted, {"groups": groups})
