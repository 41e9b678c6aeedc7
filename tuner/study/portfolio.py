"""The models that the default study may search, and how each is fitted to a table's shape."""

from dataclasses import dataclass, field, replace
from typing import Any

from tuner.study.costs import Rates, Shape

WIDE_TABLE = 300  # columns, beyond which each fold screens them
LONG_TABLE = 3000  # rows
VERY_LONG_TABLE = 100_000
MOST_ROWS_FOR_A_PROCESS = 1000  # a Gaussian process keeps them all, so more would be slow to predict
ROWS_FOR_A_SCREENED_COLUMN = 10  # a longer table can tell more columns apart
LANDMARKS = 400
MOST_LEAVES = 1500  # of an extra tree, roughly, so that the exported forest stays small


@dataclass(frozen=True)
class Offer:
    """One search of the default study."""

    model: str
    space: str
    rates: Rates
    screen: int  # the columns that it keeps of a wide table. They differ, so that members err differently
    trials: int = 0  # after its starting points, as far as they are cheap
    pair_rates: Rates | None = None  # of looking for pairs of columns, which its further trials do
    most_starts: int | None = None
    fixed: dict[str, Any] = field(default_factory=dict)  # values that replace the space's

    def with_fixed(self, **values: Any) -> Offer:
        return replace(self, fixed=self.fixed | values)


# Of all trials, the one that adds pairs of columns does most for a blend of starting points.
LIGHTGBM = Offer(
    "lightgbm",
    "lightgbm-blend",
    Rates(9000, 300, 8, 0.4, further_class=0.7),
    screen=300,
    trials=1,
    pair_rates=Rates(5000, 600, 10, 0.25, further_class=0.3),
)
LONG_LIGHTGBM = replace(
    LIGHTGBM, space="lightgbm-long", rates=Rates(40_000, 2500, 10, 0.7, further_class=0.7), screen=200
)
# Half as many trees, with steps twice as long. So many rows leave little noise for short steps to even out.
VERY_LONG_LIGHTGBM = replace(LONG_LIGHTGBM, rates=Rates(20_000, 1300, 6, 0.4, further_class=0.7)).with_fixed(
    n_estimators=125, learning_rate=0.12
)
LINEAR = Offer("linear", "linear-blend", Rates(1000, 30, 1, 0.2, 0.5, final_fit=1), screen=1000, trials=6)
EXTRA_TREES = Offer(
    "extra-trees", "extra-trees", Rates(row=22, cell=0.6, further_class=0.2), screen=200, trials=2
)
# Its trials select features, which pays where most of them are noise.
SVM = Offer("svm", "svm-blend", Rates(row=20, cell=0.15, final_fit=1), screen=50, trials=37)
ANN = Offer("ann", "ann-blend", Rates(row=4, cell=0.13, further_class=0.1), screen=25)
PROCESS = Offer("gaussian-process", "gaussian-process", Rates(4000, row=90, cell=0.3), screen=50)
TREE = Offer("tree", "tree", Rates(300, row=1, cell=0.1, final_fit=2), screen=100, trials=9)  # to be read


def offers_for(shape: Shape) -> list[Offer]:
    """The searches that suit this shape. The first is the last to be given up for time."""
    boosting, forest = LIGHTGBM, EXTRA_TREES
    if shape.evidence >= LONG_TABLE:
        boosting = LONG_LIGHTGBM if shape.evidence < VERY_LONG_TABLE else VERY_LONG_LIGHTGBM
        forest = replace(forest, most_starts=1).with_fixed(min_samples_leaf=shape.evidence // MOST_LEAVES)
    if shape.is_sample:
        offers = _for_rare_events(boosting, forest)
    else:
        offers = [boosting, LINEAR, forest, _svm_for(shape), *_smooth_models_for(shape), _tree_for(shape)]
    return [_screened(offer, shape) for offer in offers]


def _for_rare_events(boosting: Offer, forest: Offer) -> list[Offer]:
    """The events lie in a few ratios' tails, which kernels, networks and lone trees rank poorly."""
    return [
        # Random cuts seldom reach a tail, and an unchecked leaf of a few events takes a huge step.
        replace(boosting, trials=0).with_fixed(
            extra_trees=False, max_bin=255, reg_lambda=15, max_delta_step=1
        ),
        replace(LINEAR, most_starts=2, trials=0).with_fixed(splines=4, class_weight="balanced"),
        replace(forest, most_starts=1, trials=0).with_fixed(n_estimators=300, max_features=0.8),
    ]


def _smooth_models_for(shape: Shape) -> list[Offer]:
    """For two classes in a short table, neither kind adds anything to the other families."""
    if shape.n_classes == 0 and shape.rows <= MOST_ROWS_FOR_A_PROCESS:
        return [PROCESS]
    return [] if shape.n_classes == 2 and shape.rows < LONG_TABLE else [ANN]


def _svm_for(shape: Shape) -> Offer:
    if shape.rows >= LONG_TABLE:
        return SVM.with_fixed(landmarks=LANDMARKS)
    thousands = shape.rows / 1000  # the exact kernel's cost grows with the square of the rows
    return replace(SVM, rates=Rates(200, row=6 * thousands, cell=0.06 * thousands, final_fit=4))


def _tree_for(shape: Shape) -> Offer:
    """The tree that is tested is scikit-learn's, which sorts the rows again at every node."""
    return TREE if shape.rows < LONG_TABLE else replace(TREE, rates=replace(TREE.rates, final_fit=5))


def _screened(offer: Offer, shape: Shape) -> Offer:
    kept = max(offer.screen, shape.rows // ROWS_FOR_A_SCREENED_COLUMN)
    return offer.with_fixed(screen=kept) if shape.columns > max(WIDE_TABLE, kept) else offer
