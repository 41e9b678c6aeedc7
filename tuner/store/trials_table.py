"""A version's trials as rows."""

from typing import Any

lazy import pandas as pd

from tuner.errors import InputError, suggest
from tuner.store.journal import read_journal
from tuner.store.layout import Version
from tuner.trial import Trial, fold_order

Row = dict[str, Any]  # by column; each search adds its own parameters

FIRST_COLUMNS = ("search", "fold", "trial", "status", "score", "loss", "seconds")
LAST_COLUMNS = ("n_features", "features", "error")
COLUMNS = (*FIRST_COLUMNS, *LAST_COLUMNS)


def trial_rows(version: Version, search: str | None = None, fold: str | None = None) -> list[Row]:
    """`score` is a trial's inner score. A parameter that shares a column's name gets the prefix `param.`."""
    planned = version.header.entries
    searches = [name for name, entry in planned.items() if entry.kind == "search"]
    if search is not None and search not in searches:
        raise InputError(f"Study {version.study!r} has no search {search!r}. {suggest(search, searches)}")
    journal = read_journal(version.journal_path)
    folds = sorted({own_fold for _, own_fold in journal}, key=fold_order)
    if fold is not None and journal and fold not in folds:
        raise InputError(f"Study {version.study!r} has no fold {fold!r}. {suggest(fold, folds)}")
    rows = []
    for name in searches if search is None else [search]:
        for own_fold in folds if fold is None else [fold]:
            trials = journal[name, own_fold]
            if version.pinned:
                trials = trials[: version.pinned.entry(name).trials_by_fold.get(own_fold, 0)]
            rows += [_row(name, own_fold, trial, planned[name].features) for trial in trials]
    return rows


def trials_frame(version: Version) -> pd.DataFrame:
    rows = trial_rows(version)
    return pd.DataFrame(rows, columns=columns_of(rows))


def columns_of(rows: list[Row]) -> list[str]:
    """The parameters stand before the long columns."""
    names = dict.fromkeys(name for row in rows for name in row if name not in COLUMNS)
    return [*FIRST_COLUMNS, *names, *LAST_COLUMNS]


def _row(search: str, fold: str, trial: Trial, offered: list[str]) -> Row:
    outcome, features = trial.outcome, trial.candidate.features(offered)
    row: Row = {
        "search": search,
        "fold": fold,
        "trial": trial.number,
        "status": outcome.status,
        "score": outcome.score,
        "loss": None if trial.failed else outcome.loss,
        "seconds": outcome.seconds,
        "n_features": len(features),
        "features": features,
        "error": outcome.error,
    }
    row |= {f"value_{at}": value for at, value in enumerate(outcome.values)}
    return row | {
        f"param.{key}" if key in row else key: value for key, value in trial.candidate.params.items()
    }
