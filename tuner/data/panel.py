"""Looking up an entity's other periods by the calendar, so that no lag or horizon reaches across a gap."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tuner.data.periods import Periods, parse_periods
from tuner.data.settings import DataSettings
from tuner.errors import InputError


class Panel:
    def __init__(self, frame: pd.DataFrame, settings: DataSettings) -> None:
        """`frame` has an entity and a period in every row."""
        self._frame = frame
        self._settings = settings
        entities = frame[settings.entity] if settings.entity in frame else pd.Series(0, index=frame.index)
        self._entities = pd.factorize(entities)[0]
        self.periods: Periods = parse_periods(
            frame[settings.time],
            day_first=settings.day_first,
            frequency=settings.frequency,
            entities=self._entities,
        )

    def shifted(self, columns: Sequence[str], periods: int) -> pd.DataFrame:
        """For each row, its entity's values that many periods later; missing where there is no such row."""
        keys = pd.MultiIndex.from_arrays([self._entities, self.periods.ordinals])
        known = self._frame[list(columns)]
        if not keys.is_unique:
            distinct = ~pd.concat(
                [keys.to_frame(index=False), known.reset_index(drop=True)], axis=1
            ).duplicated()
            keys, known = keys[distinct], known[distinct.to_numpy()]
        if not keys.is_unique:
            row = self._frame.loc[known.index[keys.duplicated()][0]]
            place = ", ".join(str(row[name]) for name in (self._settings.entity, self._settings.time) if name)
            advice = "" if self._settings.entity else " Set `entity` to the column that tells them apart."
            raise InputError(f"A horizon or lag needs one row per period, but {place} has several.{advice}")
        rows = keys.get_indexer(pd.MultiIndex.from_arrays([self._entities, self.periods.ordinals + periods]))
        found = known.iloc[rows].set_axis(self._frame.index)
        return found.where(pd.Series(rows >= 0, index=found.index), np.nan, axis=0)

    def lagged(self, lags: Mapping[str, Sequence[int]]) -> pd.DataFrame:
        steps = sorted({lag for wanted in lags.values() for lag in wanted})
        earlier = {lag: self.shifted(list(lags), -lag) for lag in steps}
        columns = {lag_name(name, lag): earlier[lag][name] for name in lags for lag in lags[name]}
        return pd.DataFrame(columns, index=self._frame.index)


def lag_name(column: str, lag: int) -> str:
    return f"{column} (t-{lag})" if lag else f"{column} (t)"
