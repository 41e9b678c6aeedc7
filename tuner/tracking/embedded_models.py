"""The winner's model in the store's own database, as MLflow's `log_model` would leave it.

Its files are there twice: as a logged model, which never changes, and among the run's artifacts, since the
UI's Artifacts tab shows no others.
"""

import os
import shutil
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from tuner.tracking.runs import KEY_TAG, MODEL_NAME, Model
from tuner.tracking.sql import Tables

READY = 2  # a logged model's status
OUTPUTS = """
    SELECT destination_id, tag_value FROM inputs JOIN logged_model_tags ON model_id = destination_id
    WHERE source_type = 'RUN_OUTPUT' AND source_id = ? AND tag_key = ?
"""
# A model that was registered from the run's artifacts names them, by a path or by a URI.
REPOINT = """
    UPDATE model_versions SET source = 'models:/' || ?1, storage_location = ?2
    WHERE source = 'runs:/' || ?3 || '/' || ?4 OR source LIKE '%/' || ?3 || '/artifacts/' || ?4
"""
IS_REGISTERED = """
    SELECT 1 FROM model_versions
    WHERE current_stage != 'Deleted_Internal' AND (instr(source, ?1) OR instr(storage_location, ?1))
"""


class RunModels:
    def __init__(self, db: Tables, experiment: int, run_id: str, study_artifacts: Path) -> None:
        self._db = db
        self._experiment = experiment
        self._run_id = run_id
        self._models = study_artifacts / "models"
        self._in_artifacts = study_artifacts / run_id / "artifacts" / MODEL_NAME

    def keep_only(self, model: Model | None) -> None:
        """Make this the run's one model."""
        ids = {key: model_id for model_id, key in self._db.rows(OUTPUTS, self._run_id, KEY_TAG)}
        for key, model_id in ids.items():
            if model is None or key != model.key:
                self._retire(model_id)
        if model is None:
            return
        model_id = ids.get(model.key, f"m-{model.key}")
        _copy_once(model.folder, self._files(model_id), shutil.copy)
        with self._db.transaction():
            if model.key not in ids:
                self._insert(model_id, model)
            self._set_metrics(model_id, model)  # the same model may have a new estimate
        _copy_once(self._files(model_id), self._in_artifacts, _link_or_copy)

    def _files(self, model_id: str) -> Path:
        return self._models / model_id / "artifacts"

    def _insert(self, model_id: str, model: Model) -> None:
        db, own, now = self._db, (model_id, self._experiment), int(time.time() * 1000)
        row = (*own, model.name, self._files(model_id).as_uri(), now, now, READY, "active", self._run_id)
        db.insert("logged_models", [row], "REPLACE")  # a lowered budget brings a retired model back
        db.execute("DELETE FROM logged_model_tags WHERE model_id = ? AND tag_key = 'outdated'", model_id)
        db.insert("logged_model_tags", [(*own, KEY_TAG, model.key)])
        db.insert("logged_model_params", [(*own, *pair) for pair in model.params.items()])
        db.insert("inputs", [(uuid.uuid4().hex, "RUN_OUTPUT", self._run_id, "MODEL_OUTPUT", model_id)])

    def _set_metrics(self, model_id: str, model: Model) -> None:
        stamp = self._db.first("SELECT end_time FROM runs WHERE run_uuid = ?", self._run_id)
        rows = [(model_id, self._experiment, self._run_id, *metric, stamp) for metric in model.metrics]
        self._db.execute("DELETE FROM logged_model_metrics WHERE model_id = ?", model_id)
        self._db.insert("logged_model_metrics", rows)

    def _retire(self, model_id: str) -> None:
        """Part an outdated model from the run, and delete it unless someone has registered it."""
        db = self._db
        db.execute(REPOINT, model_id, self._files(model_id).as_uri(), self._run_id, MODEL_NAME)
        if self._in_artifacts.exists():
            shutil.rmtree(self._in_artifacts)
        with db.transaction():
            is_registered = db.first(IS_REGISTERED, model_id)
            update = "UPDATE logged_models SET source_run_id = NULL, lifecycle_stage = ? WHERE model_id = ?"
            db.execute(update, "active" if is_registered else "deleted", model_id)
            db.execute("DELETE FROM inputs WHERE source_type = 'RUN_OUTPUT' AND destination_id = ?", model_id)
            db.execute("DELETE FROM logged_model_metrics WHERE model_id = ?", model_id)
            db.insert("logged_model_tags", [(model_id, self._experiment, "outdated", "true")])
        if not is_registered:
            shutil.rmtree(self._models / model_id, ignore_errors=True)


def _copy_once(source: Path, folder: Path, copy_file: Callable[[str, str], object]) -> None:
    """Whole or not at all, and never over the files that a registered model points to."""
    if not folder.exists():
        draft = folder.with_name(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(source, draft, copy_function=copy_file)
        draft.rename(folder)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copy(source, target)
