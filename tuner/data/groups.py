"""Which rows must stay in one fold: an entity's, copies of each other, and those of one parent."""

from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from tuner.data.copies import find_copies
from tuner.data.dependence import Evidence
from tuner.data.find_entity import LARGEST_LEVEL, MANY_LEVELS, could_be_entity, has_alike_rows
from tuner.data.find_period import is_figure_of_periods
from tuner.data.hidden_ids import find_hidden_id
from tuner.data.levels import Levels
from tuner.data.lost_ids import find_blocks
from tuner.data.near_copies import MOST_ROWS, find_near_copies
from tuner.data.roles import role_candidates

Links = tuple[np.ndarray, np.ndarray]  # pairs of rows


class Groups(NamedTuple):
    codes: np.ndarray | None  # None if they are just the entities, or single rows
    notes: list[str]


class Clusters(NamedTuple):
    columns: list[str]
    hidden_id: pd.Series | None = None  # a code for each row, named by what it was made from

    def of(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What the rows of `frame` have in common, under the names that a note gives it."""
        shared = frame[self.columns].rename(columns=repr)
        return shared if self.hidden_id is None else shared.join(self.hidden_id)


def find_clusters(
    frame: pd.DataFrame, evidence: Evidence, entities: np.ndarray | None, periods: np.ndarray | None
) -> Clusters:
    """The columns of `frame`, other than the entity, whose rows belong together.

    With an entity, that is a parent whose members share their target, such as the bank of a branch.
    Without, it is an id with too many blanks to be the entity, a fraction that stands for a lost id
    or period, or an id that no one column holds.
    """
    if entities is None:
        candidates = role_candidates(frame, evidence)
        marking = [levels for levels in candidates if _marks_groups(levels, evidence)]
        columns = [
            levels.name for levels in marking if periods is None or not _is_one_a_period(levels, periods)
        ]
        if columns or (hidden := find_hidden_id(candidates, evidence)) is None:
            return Clusters(columns)
        return Clusters([], pd.Series(hidden.codes, frame.index, name=hidden.name).where(hidden.codes >= 0))
    first = np.unique(entities, return_index=True)[1]
    means = pd.DataFrame(np.column_stack(evidence.outcomes)).groupby(entities).mean()
    members = Evidence(evidence.features.iloc[first], means)
    parents = [
        levels.name
        for levels in role_candidates(frame.iloc[first], members)
        if levels.kind in ("text", "whole")
        and members.of_target(levels) >= 0.7
        and has_alike_rows(levels, members)
    ]
    return Clusters([name for name in parents if Levels.of(frame[name]).is_constant_within(entities, 0.05)])


def _marks_groups(levels: Levels, evidence: Evidence) -> bool:
    """Whether a column that cannot be the entity marks sets of rows that the target moves with."""
    if could_be_entity(levels) or levels.is_calendar:
        return False
    is_id = len(levels) >= MANY_LEVELS and evidence.of_target(levels) >= 0.15
    return (is_id and has_alike_rows(levels, evidence)) or is_figure_of_periods(levels, evidence)


def _is_one_a_period(levels: Levels, periods: np.ndarray) -> bool:
    """The folds keep such values apart already. A quarter's growth beside daily dates is not one."""
    return len(levels) > periods.max() / 2 and levels.is_constant_within(periods, 0.02)


def find_groups(
    evidence: Evidence, entities: np.ndarray | None, clusters: pd.DataFrame, near: bool, is_series: bool
) -> Groups:
    """Join entities, `clusters`, rows with identical features and, with `near`, nearly identical ones.

    The neighbouring rows of a series are alike too, but are no entities that have lost their ids.
    """
    codes = start = np.arange(len(evidence.features)) if entities is None else entities
    notes = []

    def join(links: Links, note: str) -> None:
        nonlocal codes
        joined = _joined(codes, links)
        # Links that chain most of the table together are no sign of copies, and would leave no folds.
        if np.bincount(joined).max() <= max(LARGEST_LEVEL * len(codes), 2 * int(np.bincount(codes).max())):
            codes = joined
            notes.append(note)

    for levels in (Levels.of(column) for _, column in clusters.items()):
        if _joined(codes, _links(levels.codes)).max() < codes.max():
            join(_links(levels.codes), f"Rows with the same {levels.name} are alike, and stay in one fold.")
    if (copies := find_copies(evidence.features, evidence)) is not None:
        repeats = len(copies) - len(pd.unique(copies))
        join(_links(copies), f"Rows that repeat another row's features stay in its fold: {repeats:,}.")
    if near and (entities is None or codes.max() < MOST_ROWS):
        first = np.unique(codes, return_index=True)[1]
        numbers = evidence.features.select_dtypes("number")
        centres = numbers if codes is start and entities is None else numbers.groupby(codes).mean()
        units = Evidence(centres, evidence.targets.iloc[first])
        if entities is None and not is_series and (blocks := find_blocks(units)) is not None:
            note = (
                "Small sets of alike rows share their target, as in a panel that has lost its ids, so "
                "blocks of alike rows stay in one fold. If the rows are independent, set entity = false."
            )
            join(_links(blocks[codes]), note)
        elif links := find_near_copies(units):
            count = int(np.isin(codes, np.concatenate(links)).sum())
            note = f"Rows that nearly repeat each other's features stay in one fold: {count:,}."
            join((first[links[0]], first[links[1]]), note)
    return Groups(None if codes.max() == start.max() else codes, notes)


def _links(codes: np.ndarray) -> Links:
    """Each row that has a code, with one row of that code."""
    rows = np.flatnonzero(codes >= 0)
    some_row = np.zeros(codes.max() + 1, np.int64)
    some_row[codes[rows]] = rows
    return rows, some_row[codes[rows]]


def _joined(codes: np.ndarray, links: Links) -> np.ndarray:
    count = codes.max() + 1
    graph = coo_array((np.ones(len(links[0]), bool), (codes[links[0]], codes[links[1]])), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1][codes], np.int64)
