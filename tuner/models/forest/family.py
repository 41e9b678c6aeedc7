"""Random forests and extra trees as families."""

from tuner.models.family import Family

FOREST = Family(
    "forest",
    "sklearn.ensemble:RandomForestClassifier",
    "sklearn.ensemble:RandomForestRegressor",
    scaling="none",
    imputation="flag",
    directions_param="monotonic_cst",
    trials=15,
    trusted_types=("sklearn.tree._tree.Tree",),
    holds_the_gil=True,
)
EXTRA_TREES = Family(
    "extra-trees",
    "sklearn.ensemble:ExtraTreesClassifier",
    "sklearn.ensemble:ExtraTreesRegressor",
    scaling="gaussian",  # its cuts are drawn evenly over a column's range, which one extreme ratio would fill
    imputation="flag",
    directions_param="monotonic_cst",
    trials=15,
    trusted_types=("sklearn.tree._tree.Tree",),
)
