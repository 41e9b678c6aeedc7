"""A `SearchCV`'s trials in a store."""

import json
import uuid
from dataclasses import replace
from os import PathLike
from typing import Any

from tuner.api.single_search import SingleSearch, Subject
from tuner.search.loop import Evaluate, SearchRun
from tuner.store.layout import Store, Version, check_name, digest, name_from
from tuner.trial import Trial


def run_and_log(
    search: SingleSearch,
    evaluate: Evaluate,
    subject: Subject,
    store: str | PathLike[str] | None,
    name: str | None,
) -> SearchRun:
    """Always as a new version, since each `fit` may be given other rows."""
    study = name_from(subject.model) if name is None else name
    check_name(study, "name")
    version = Version(Store.at(store), study, digest(uuid.uuid4().hex))
    run, _ = search.run_in_store(evaluate, version, subject, _as_stored)
    return run


def _as_stored(trial: Trial) -> Trial:
    """With the objects among its parameters as text, and only the score that was followed."""
    params = {name: _plain(value) for name, value in trial.candidate.params.items()}
    return trial._replace(
        candidate=replace(trial.candidate, params=params), outcome=trial.outcome._replace(values=())
    )


def _plain(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except TypeError, ValueError:
        return repr(value)
