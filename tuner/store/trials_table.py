"""A version's trials as rows."""

from typing import TYPE_CHECKING

from tuner.errors import InputError, suggest
from tuner.store.journal import read_journal
from tuner.store.layout import Record, Version, find_entry

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("search", "fold", "trial", "status", "score", "loss", "seconds", "n_features", "features", "error")


def trial_rows(version: Version, search: str | None = None, fold: str | None = None) -> list[Record]:
    """`score` is a trial's inner score. A parameter that shares a column's name gets the prefix `param.`."""
    planned = version.header["entries"]
    searches = [name for name, entry in planned.items() if entry["kind"] == "search"]
    if search is not None and search not in searches:
        raise InputError(f"Study {version.study!r} has no search {search!r}. {suggest(search, searches)}")
    journal = read_journal(version.journal_path)
    folds = {place[1] for place in journal}
    if fold is not None and journal and fold not in folds:
        raise InputError(f"Study {version.study!r} has no fold {fold!r}. {suggest(fold, sorted(folds))}")
    rows = []
    for name, own_fold in sorted(journal, key=lambda at: (searches.index(at[0]), len(at[1]), at[1])):
        if search not in (None, name) or fold not in (None, own_fold):
            continue
        budgeted = find_entry(version.pinned, name).get("trials_by_fold", {}) if version.pinned else {}
        for trial in journal[name, own_fold][: budgeted.get(own_fold)]:
            outcome, features = trial.outcome, trial.candidate.features(planned[name]["features"])
            status, loss = ("failed", None) if trial.failed else ("finished", outcome.loss)
            facts = (name, own_fold, trial.number, status, outcome.score, loss, outcome.seconds)
            row = dict(zip(COLUMNS, (*facts, len(features), features, outcome.error), strict=True))
            params = trial.candidate.params
            rows.append(row | {f"param.{key}" if key in COLUMNS else key: params[key] for key in params})
    return rows


def trials_frame(version: Version) -> "pd.DataFrame":
    import pandas as pd

    rows = trial_rows(version)
    return pd.DataFrame(rows, columns=columns_of(rows))


def columns_of(rows: list[Record]) -> list[str]:
    """The parameters stand before the long columns."""
    names = dict.fromkeys(name for row in rows for name in row if name not in COLUMNS)
    return [*COLUMNS[:-3], *names, *COLUMNS[-3:]]
