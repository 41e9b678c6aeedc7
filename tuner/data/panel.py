"""Looking up an entity's other periods by the calendar, so that no lag or horizon reaches across a gap."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tuner.data.periods import Periods, parse_periods
from tuner.data.settings import DataSettings
from tuner.errors import InputError

Steps = Mapping[str, Sequence[int]]  # numbers of periods, by column


class Panel:
    """A frame that has an entity and a period in every row. A single series needs no entity."""

    def __init__(self, frame: pd.DataFrame, settings: DataSettings) -> None:
        self._frame = frame
        self._settings = settings
        has_entity = settings.entity and settings.entity in frame
        self._entities = pd.factorize(frame[settings.entity])[0] if has_entity else np.zeros(len(frame), int)
        self.periods: Periods = parse_periods(
            frame[settings.time],
            day_first=settings.day_first,
            frequency=settings.frequency,
            entities=self._entities,
        )

    def shifted(self, columns: Sequence[str], periods: int) -> pd.DataFrame:
        """For each row, its entity's values that many periods later; missing where there is no such row."""
        place, distinct = pd.factorize(self.periods.ordinals)
        keys = pd.Index(self._entities * len(distinct) + place)
        known = self._frame[list(columns)]
        if not keys.is_unique:
            differs = ~known.set_axis(range(len(columns)), axis=1).assign(key=keys).duplicated().to_numpy()
            keys, known = keys[differs], known[differs]
        if not keys.is_unique:
            row = self._frame.loc[known.index[keys.duplicated()][0]]
            where = ", ".join(str(row[name]) for name in (self._settings.entity, self._settings.time) if name)
            advice = "" if self._settings.entity else " Set `entity` to the column that tells them apart."
            raise InputError(f"A horizon or lag needs one row per period, but {where} has several.{advice}")
        later = pd.Index(distinct).get_indexer(distinct + periods)[place]
        rows = keys.get_indexer(np.where(later >= 0, self._entities * len(distinct) + later, -1))
        found = known.iloc[rows].set_axis(self._frame.index)
        return found.where(pd.Series(rows >= 0, index=found.index), np.nan, axis=0)

    def derived(self, lags: Steps, changes: Steps) -> pd.DataFrame:
        """The columns of these lags and changes, named by `lag_name` and `change_name`."""
        sources = list(dict.fromkeys([*lags, *changes]))
        steps = {step for wanted in (*lags.values(), *changes.values()) for step in wanted}
        earlier = {step: self.shifted(sources, -step) for step in steps}
        columns = {lag_name(name, lag): earlier[lag][name] for name in lags for lag in lags[name]}
        for name, spans in changes.items():
            columns |= {change_name(name, span): self._frame[name] - earlier[span][name] for span in spans}
        return pd.DataFrame(columns, index=self._frame.index)


def lag_name(column: str, lag: int) -> str:
    return f"{column} (t-{lag})" if lag else f"{column} (t)"


def change_name(column: str, span: int) -> str:
    return f"{column} (change since t-{span})"
