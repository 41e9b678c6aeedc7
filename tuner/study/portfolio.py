"""The models that the default study may search, and how each is fitted to a table's shape."""

from dataclasses import dataclass, field, replace
from typing import Any

from tuner.study.costs import Rates, Shape

WIDE_TABLE = 300  # columns, beyond which each fold screens them
LONG_TABLE = 3000  # rows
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
    trials: int = 0  # after its starting points, where they are cheap
    fixed: dict[str, Any] = field(default_factory=dict)  # values that replace the space's

    def with_fixed(self, **values: Any) -> "Offer":
        return replace(self, fixed=self.fixed | values)


LIGHTGBM = Offer("lightgbm", "lightgbm", Rates(9000, 300, 8, 0.4, further_class=0.7), screen=300)
LONG_LIGHTGBM = Offer(
    "lightgbm", "lightgbm-long", Rates(40_000, 2500, 10, 0.7, further_class=0.7), screen=200
)
LINEAR = Offer("linear", "linear-blend", Rates(2000, 30, 1, 0.2, further_class=0.5), screen=1000)
EXTRA_TREES = Offer("extra-trees", "extra-trees", Rates(row=22, cell=0.6, further_class=0.2), screen=200)
SVM = Offer("svm", "svm-blend", Rates(row=20, cell=0.15), screen=50, trials=12)
ANN = Offer("ann", "ann-blend", Rates(row=4, cell=0.13, further_class=0.1), screen=25, trials=6)
TREE = Offer("tree", "tree", Rates(row=1, cell=0.15), screen=100, trials=12)  # for rules that can be read


def offers_for(shape: Shape) -> list[Offer]:
    """The searches that suit this shape. The first is the last to be given up for time."""
    boosting = LONG_LIGHTGBM if shape.evidence >= LONG_TABLE else LIGHTGBM
    forest, svm = EXTRA_TREES, SVM
    if shape.rows >= LONG_TABLE:
        svm = SVM.with_fixed(landmarks=LANDMARKS)
    if shape.evidence >= LONG_TABLE:
        forest = EXTRA_TREES.with_fixed(min_samples_leaf=shape.evidence // MOST_LEAVES)
    return [_screened(offer, shape) for offer in (boosting, LINEAR, forest, svm, ANN, TREE)]


def _screened(offer: Offer, shape: Shape) -> Offer:
    kept = max(offer.screen, shape.rows // ROWS_FOR_A_SCREENED_COLUMN)
    return offer.with_fixed(screen=kept) if shape.columns > max(WIDE_TABLE, kept) else offer
