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
    fits_worth_processes=100,
)
EXTRA_TREES = Family(
    "extra-trees",
    "tuner.models.forest.extra_trees:ExtraTreesClassifier",
    "tuner.models.forest.extra_trees:ExtraTreesRegressor",
    scaling="gaussian",  # its cuts are drawn evenly over a column's range, which one extreme ratio would fill
    imputation="flag",
    directions_param="monotonic_cst",
    trials=15,
    has_kernels=True,
    libraries=("numba",),
    trusted_types=(
        "tuner.models.forest.extra_trees.ExtraTreesClassifier",
        "tuner.models.forest.extra_trees.ExtraTreesRegressor",
    ),
)
