"""Why a row's prediction is high: how much each feature moves it from that of a typical peer.

The shares are Shapley values, which need nothing but the model's own answers. They add up to the whole
difference, and a feature that the model does not use gets none.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

MOST_CELLS_AT_ONCE = 4_000_000
ORDER_PAIRS = 4
MANY_FEATURES = 40  # beyond which one pair of orders must do


def contributions(
    measure: Callable[[pd.DataFrame, np.ndarray], np.ndarray], rows: pd.DataFrame, peers: pd.DataFrame
) -> np.ndarray:
    """Each feature's share of the difference between a row's measure and its peer's.

    The peer's values are replaced by the row's one at a time. An order and its reverse together are exact
    where no more than two features interact, and further pairs of orders cover the rest.

    Parameters
    ----------
    measure : callable
        Takes a frame, and for each of its rows the position in `rows` that it was made from.
    rows, peers : DataFrame
        Of one shape: the rows to explain, and the typical peer of each.

    Returns
    -------
    ndarray
        Rows by features.
    """
    count = rows.shape[1]
    random = np.random.default_rng(0)
    places = np.array(
        [random.permutation(count) for _ in range(ORDER_PAIRS if count <= MANY_FEATURES else 1)]
    )
    places = np.vstack([places, count - 1 - places])  # by order, the step at which each feature is replaced
    replaced = (places[:, None, :] < np.arange(count + 1)[:, None]).reshape(-1, count)

    size, shares = max(1, MOST_CELLS_AT_ONCE // replaced.size), []
    for start in range(0, len(rows), size):
        chunk = np.arange(start, min(start + size, len(rows)))
        origin = np.repeat(chunk, len(replaced))
        mixed = _mixed(rows, peers, origin, np.tile(replaced, (len(chunk), 1)))
        steps = np.diff(measure(mixed, origin).reshape(len(chunk), len(places), count + 1), axis=2)
        shares.append(np.take_along_axis(steps, places[None], axis=2).mean(axis=1))
    return np.vstack(shares)


def _mixed(rows: pd.DataFrame, peers: pd.DataFrame, origin: np.ndarray, replaced: np.ndarray) -> pd.DataFrame:
    columns = {
        name: np.where(replaced[:, at], rows[name].to_numpy()[origin], peers[name].to_numpy()[origin])
        for at, name in enumerate(rows)
    }
    return pd.DataFrame(columns)
