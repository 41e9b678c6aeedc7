"""Feed-forward neural networks with scikit-learn's interface, on the compiled Rprop trainer."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tuner.errors import InputError, suggest
from tuner.models import checks, lanes
from tuner.models.ann import mlp
from tuner.models.checks import whole_number

GAINS = {"sigmoid": mlp.SIGMOID, "logistic": mlp.SIGMOID, "tanh": mlp.TANH, "relu": mlp.RELU}
MOST_LAYERS = 100
MOST_NEURONS = 4096
MOST_WEIGHTS = 10_000_000
MOST_EPOCHS = 1_000_000
MOST_ALPHA = 1e12
MOST_DEVIATIONS = 1e9  # new rows are clipped this far from the mean, to stay finite in float32
MOST_SEED = 2**63 - 1
AS_FLOATS = {"dtype": np.float64, "order": "C"}  # one memory order, so one order of summing


class _Network(BaseEstimator):
    """What the regressor and the classifier share: all but the meaning of the output layer."""

    widths_: np.ndarray  # of every layer, inputs and outputs included
    weights_: np.ndarray  # laid out as `mlp` describes
    gain_: float
    input_mean_: np.ndarray
    input_scale_: np.ndarray

    def __init__(
        self,
        layers: int = 2,
        neurons: int | Sequence[int] = 8,
        *,
        activation: str = "sigmoid",
        epochs: int = 500,
        alpha: float = 0.01,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.layers = layers
        self.neurons = neurons
        self.activation = activation
        self.epochs = epochs
        self.alpha = alpha
        self.random_state = random_state

    def _train(self, X: np.ndarray, targets: np.ndarray, row_weights: np.ndarray) -> None:
        widths, gain = self._widths(X.shape[1], targets.shape[1]), self._gain()
        epochs = whole_number("epochs", self.epochs, MOST_EPOCHS)
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= MOST_ALPHA):
            raise InputError(f"alpha must be a number from 0 to {MOST_ALPHA:g}, not {self.alpha!r}.")
        weights = _generator(self.random_state).standard_normal(_n_weights(widths), np.float32)
        self.input_mean_, self.input_scale_ = _mean_and_scale(X)
        tables = self._inputs(X), _as_table(targets), _as_table(row_weights[:, None])
        room = mlp.workspace(widths, len(X)), np.empty((5, len(weights)), np.float32)
        mlp.train(*tables, widths, gain, float(self.alpha), epochs, weights, *room)
        self.widths_, self.gain_, self.weights_, self.n_iter_ = widths, gain, weights, epochs

    def _outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "weights_")
        rows = validate_data(self, X, reset=False, skip_check_array=_is_plain(X, 2), **AS_FLOATS)
        # Copies, because a loaded model's arrays may be read-only, and the kernel would compile again.
        widths, weights = np.array(self.widths_, np.int64), np.array(self.weights_, np.float32)
        if widths.min() < 1 or widths[0] != rows.shape[1] or weights.shape != (_n_weights(widths),):
            raise InputError("This network is damaged: its weights do not match its layers.")
        out = lanes.table(widths[-1], len(rows))
        mlp.predict(self._inputs(rows), widths, self.gain_, weights, mlp.workspace(widths, len(rows)), out)
        return out[:, : len(rows)].T.astype(np.float64, order="C")

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        standard = X - self.input_mean_
        with np.errstate(over="ignore"):
            standard /= self.input_scale_
        return _as_table(standard.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=standard))

    def _widths(self, inputs: int, outputs: int) -> np.ndarray:
        if isinstance(self.neurons, list | tuple):
            hidden = self.neurons
            whole_number("The number of layers in neurons", len(hidden), MOST_LAYERS)
        else:
            hidden = [self.neurons] * whole_number("layers", self.layers, MOST_LAYERS)
        widths = np.array(
            [inputs, *(whole_number("neurons", n, MOST_NEURONS) for n in hidden), outputs], np.int64
        )
        if (size := _n_weights(widths)) > MOST_WEIGHTS:
            raise InputError(
                f"This network would have {size:,} weights, and the limit is {MOST_WEIGHTS:,}. "
                "Use fewer layers, neurons or features."
            )
        return widths

    def _gain(self) -> float:
        if not (isinstance(self.activation, str) and self.activation in GAINS):
            raise InputError(f"Unknown activation {self.activation!r}. {suggest(self.activation, GAINS)}")
        return GAINS[self.activation]


class ANNRegressor(RegressorMixin, _Network):
    """A neural network for one numeric target, trained on all rows at once by Rprop.

    It standardises the inputs and the target itself, and needs no learning rate.

    Parameters
    ----------
    layers : how many hidden layers.
    neurons : the width of every hidden layer; or a list of widths, which then overrides `layers`.
    activation : "sigmoid" (or "logistic"), "tanh" or "relu".
    epochs : passes over the rows. All of them run.
    alpha : the L2 penalty on weights, against the loss summed over rows, as in `MLPRegressor`.
    random_state : seeds the first weights. None draws a fresh seed.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, row_weights: ArrayLike | None = None) -> Self:
        plain = _is_plain(X, 2) and _is_plain(y, 1) and np.shape(X)[0] == np.shape(y)[0]
        rows, target = validate_data(self, X, y, skip_check_array=plain, y_numeric=True, **AS_FLOATS)
        target = target.astype(np.float64)[:, None]
        mean, scale = _mean_and_scale(target)
        self._train(rows, (target - mean) / scale, checks.row_weights(row_weights, len(rows)))
        self.target_mean_, self.target_scale_ = mean.item(), scale.item() if np.ptp(target) else 0.0
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._outputs(X)[:, 0] * self.target_scale_ + self.target_mean_


class ANNClassifier(ClassifierMixin, _Network):
    """A neural network for two or more classes, with a softmax output. See `ANNRegressor` for the rest.

    Parameters
    ----------
    class_weight : "balanced" gives every class the same total weight; None, every row; or a weight per class.
    """

    def __init__(
        self,
        layers: int = 2,
        neurons: int | Sequence[int] = 8,
        *,
        activation: str = "sigmoid",
        epochs: int = 500,
        alpha: float = 0.01,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            layers, neurons, activation=activation, epochs=epochs, alpha=alpha, random_state=random_state
        )
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, row_weights: ArrayLike | None = None) -> Self:
        rows, labels = validate_data(self, X, y, **AS_FLOATS)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        weights = checks.weights_of_labels(labels, row_weights, self.class_weight)
        self._train(rows, codes[:, None] == np.arange(len(classes)), weights)
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self._outputs(X).argmax(axis=1)
        return self.classes_[codes]


def _is_plain(data: Any, ndim: int) -> bool:
    """Whether scikit-learn's checks would pass `data` as it is. They cost a third of a small fit."""
    is_array = type(data) is np.ndarray and data.dtype == np.float64 and data.flags.c_contiguous
    return is_array and data.ndim == ndim and data.size > 0 and bool(np.isfinite(data).all())


def _generator(random_state: Any) -> np.random.Generator:
    if random_state is None or isinstance(random_state, np.random.RandomState | np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole_number("random_state", random_state, MOST_SEED, least=0))


def _n_weights(widths: np.ndarray) -> int:
    return sum((fan_in + 1) * width for fan_in, width in pairwise(widths.tolist()))


def _mean_and_scale(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation. A constant column's deviation is infinite, so it has no effect."""
    size = np.maximum(np.abs(X).max(axis=0), np.finfo(np.float64).tiny)
    shrunk = X / size  # its squares neither overflow nor vanish
    deviation = shrunk.std(axis=0)
    return shrunk.mean(axis=0) * size, np.where(deviation > 1e-14, deviation * size, np.inf)


def _as_table(X: np.ndarray) -> np.ndarray:
    table = lanes.table(X.shape[1], len(X))
    table[:, : len(X)] = X.T
    return table
