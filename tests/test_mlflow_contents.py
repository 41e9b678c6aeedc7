"""What MLflow shows of a study: the blend, the winner's model and report, marks and versions."""

import json
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import mlflow
import pytest
from durability import (
    FEATURES,
    assert_mirrored,
    mlflow_client,
    mlflow_runs,
    run_here,
    simulated_table,
    tree_search,
    write_study,
)

import tuner
from tuner.store.journal import JournalWriter, read_journal
from tuner.store.layout import Store
from tuner.store.trials_table import trial_rows
from tuner.tracking import views
from tuner.tracking.database import ensure_database
from tuner.tracking.descriptions import Links, with_own_part
from tuner.tracking.mirror import Mirror, catch_up
from tuner.tracking.runs import DESCRIPTION_TAG, PARENT_TAG, parameter_metrics
from tuner.trial import FINAL, Outcome

SAMPLES = Path(__file__).parent / "samples"
ROWS = simulated_table(40, seed=1)[FEATURES]


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, tree_search(trials=6))


@pytest.fixture(scope="module")
def blended(tmp_path_factory):
    searches = tree_search(trials=30, front=True, select_features=True), {"model": "linear", "trials": 4}
    study = write_study(tmp_path_factory.mktemp("blend"), *searches, baselines=["dummy", "linear"], rows=120)
    return run_here(study, set={"blend": True, "repeats": 2})


def entry_runs(version):
    return {run.info.run_name: run for run in mlflow_runs(version) if run.data.tags["kind"] != "trial"}


def in_view(version, key):
    """The runs that a saved view shows, in its order."""
    client = mlflow_client(version)
    experiment = client.get_experiment(mlflow_runs(version)[0].info.experiment_id)
    state = views.saved_states(experiment.tags)[key]
    order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
    return client.search_runs([experiment.experiment_id], state["searchFilter"], order_by=[order])


@contextmanager
def tracking_in(database):
    mlflow_client(None, uri := f"sqlite:///{database}")
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(None)


def labels_from(version, uri):
    with tracking_in(version.store.database):
        return list(mlflow.pyfunc.load_model(uri).predict(ROWS))


def exported_labels(version):
    return list(tuner.load(version.study, store=version.store.folder).best_pipeline.predict(ROWS))


def test_the_blend_is_a_run_that_lists_its_members_and_weights(blended):
    assert_mirrored(blended)
    runs, members = entry_runs(blended), blended.result().blend.members
    blend = runs["blend"].data
    assert blend.tags["kind"] == "blend"
    weights = {name: value for name, value in blend.metrics.items() if name.startswith("weight.")}
    assert set(weights) == {f"weight.{member.search}" for member in members}
    assert sum(weights.values()) == pytest.approx(sum(member.weight for member in members))
    for place, member in enumerate(members, 1):
        assert blend.params[f"member.{place}"].startswith(member.search)
        assert runs[member.search].info.run_id in blend.tags[DESCRIPTION_TAG]


def test_each_entry_has_its_config_and_a_front_its_curve(blended):
    client, runs, result = mlflow_client(blended), entry_runs(blended), blended.result()
    for entry in result.entries:
        config = json.loads(
            Path(client.download_artifacts(runs[entry.name].info.run_id, "config.json")).read_text()
        )
        assert (config["params"], config["features"]) == (entry.params, entry.features)
    curve = client.get_metric_history(runs["pso-tree"].info.run_id, "estimate_by_size")
    assert {point.step: point.value for point in curve} == {
        point.size: point.estimate.value for point in result.entry("pso-tree").front
    }


def test_the_winner_is_a_model_that_loads_by_its_uris(blended):
    client, winner = mlflow_client(blended), entry_runs(blended)[blended.result().winner]
    (model,) = client.search_logged_models([winner.info.experiment_id])
    assert (model.source_run_id, model.status) == (winner.info.run_id, "READY")
    assert "model" in [artifact.path for artifact in client.list_artifacts(winner.info.run_id)]
    for uri in (model.model_uri, f"runs:/{winner.info.run_id}/model"):
        assert labels_from(blended, uri) == exported_labels(blended)


def test_the_chosen_trial_is_marked_and_comes_first(blended):
    search = entry_runs(blended)["pso-tree"]
    trials = in_view(blended, search.info.run_id)
    assert len(trials) == len(trial_rows(blended, "pso-tree", FINAL))
    (chosen,) = (run for run in trials if "chosen" in run.data.tags)
    assert chosen.data.params == search.data.params
    assert chosen.data.metrics["loss"] == trials[0].data.metrics["loss"]


def test_a_trial_takes_under_2500_bytes(tmp_path):
    ensure_database(tmp_path / "empty.db")
    version = run_here(write_study(tmp_path, tree_search(trials=200, select_features=True)))
    grown = version.store.database.stat().st_size - (tmp_path / "empty.db").stat().st_size
    assert 0 < grown / len(trial_rows(version)) < 2500


def test_parameters_are_numbers_that_sort_and_fit():
    params = {"alpha": 3.2052967612e-05, "C": 26.361234, "trees": 123456, "kernel": "rbf", "damp": True}
    logged = {metric.name: metric.value for metric in parameter_metrics(params)}
    assert logged == {"param.alpha": 3.205e-05, "param.C": 26.36, "param.trees": 123456}


def test_the_link_shows_the_current_version_with_its_winner_first(tmp_path):
    study = write_study(tmp_path, tree_search(trials=4), baselines=["dummy", "linear"], outer=0)
    first = run_here(study)
    second = run_here(study, set={"data.features": FEATURES[2:]})
    catch_up(first)
    shown = in_view(second, views.CURRENT)
    assert [run.data.tags["version"] for run in shown] == [second.id] * 3
    assert shown[0].info.run_name == second.result().winner
    assert len(in_view(second, views.versions_key(second))) == 6
    run_here(study)
    assert {run.data.tags["version"] for run in in_view(first, views.CURRENT)} == {first.id}


def test_all_studies_are_ranked_in_their_metrics_direction(blended):
    def key(*metrics):
        header = blended.header
        changes = [{"metric": name, "lower_is_better": name == "rmse"} for name in metrics]
        return views.all_studies_key([header.model_copy(update=change) for change in changes])

    assert (key("rmse", "rmse"), key("auc", "auc")) == ("all-lowest", "all-highest")
    errors = [run.data.metrics["estimate"] for run in in_view(blended, key("rmse"))]
    assert errors == sorted(errors)
    assert in_view(blended, key("rmse", "auc"))[0].info.run_name == blended.result().winner


@pytest.mark.parametrize("registered_from", [None, "Models", "Artifacts"])
def test_a_raised_budget_leaves_nothing_outdated_and_changes_no_registered_model(tmp_path, registered_from):
    shallow_first = {"max_depth": [1, 3], "min_samples_leaf": [3]}
    study = write_study(tmp_path, tree_search("grid", space=shallow_first), target="risk", rows=200)
    version = run_here(study, set={"search.trials": 1})
    version.report_path.write_text("<p>of one trial</p>")
    catch_up(version)
    client, run, before = mlflow_client(version), entry_runs(version)["grid-tree"], exported_labels(version)
    assert f"{run.info.run_id}/artifacts/report.html" in run.data.tags[DESCRIPTION_TAG]
    (old,) = client.search_logged_models([run.info.experiment_id])
    if registered_from:
        source = old.model_uri if registered_from == "Models" else f"runs:/{run.info.run_id}/model"
        with tracking_in(version.store.database):
            client.create_registered_model("risk")
            client.create_model_version("risk", source, run.info.run_id)  # as the UI does from that page

    version = run_here(study, set={"search.trials": 2})
    assert exported_labels(version) != before
    assert [artifact.path for artifact in client.list_artifacts(run.info.run_id)] == ["config.json", "model"]
    assert "report.html" not in entry_runs(version)["grid-tree"].data.tags[DESCRIPTION_TAG]
    assert sum("chosen" in run.data.tags for run in mlflow_runs(version)) == 1
    assert labels_from(version, f"runs:/{run.info.run_id}/model") == exported_labels(version)
    models = client.search_logged_models([run.info.experiment_id])
    assert [model.tags.get("outdated") for model in models] == ([None, "true"] if registered_from else [None])
    if registered_from:
        assert labels_from(version, "models:/risk/1") == before


def test_an_export_is_registered_and_outlives_its_folder_and_a_move_of_the_store(
    study, tuner_command, tmp_path
):
    version = run_here(study)
    assert "models:/risk/1" in tuner_command("export", "banks", "--out", "e", "--register", "risk").out
    shutil.rmtree(tmp_path / "e")
    moved = Store.at(version.store.folder.rename(tmp_path / "moved")).find("banks")
    catch_up(moved)
    assert labels_from(moved, "models:/risk/1") == exported_labels(moved)
    source_run = mlflow_client(moved).get_model_version("risk", "1").run_id
    assert source_run == entry_runs(moved)["pso-tree"].info.run_id


def test_a_trial_that_is_run_again_replaces_its_run(study):
    version = run_here(study)
    journal = read_journal(version.journal_path)
    last = journal["pso-tree", FINAL][-1]
    starved = last._replace(outcome=Outcome(error="MemoryError", started=1.0, transient=True))
    with closing(JournalWriter(version.journal_path)) as writer:
        writer.append("pso-tree", FINAL, starved)
        mirror = Mirror(version, read_journal(version.journal_path))
        writer.append("pso-tree", FINAL, last)
    mirror.add("pso-tree", FINAL, last)
    assert mirror.close() is None
    assert_mirrored(version)
    assert not any("error" in run.data.tags for run in mlflow_runs(version))


def test_studies_share_a_stated_experiment_and_keep_their_own_views(study, tmp_path):
    run_here(study)
    shared = {"mlflow.experiment": "Risk / 2027"}
    versions = [
        run_here(path, set=shared)
        for path in (study, write_study(tmp_path, tree_search(trials=6), name="other"))
    ]
    client = mlflow_client(versions[0])
    experiment = client.get_experiment_by_name("Risk / 2027")
    assert len(client.search_runs([experiment.experiment_id])) == 2 * (1 + 3 * 6)
    for version in versions:
        condition = views.saved_states(experiment.tags)[views.current_key(version)]["searchFilter"]
        (run,) = client.search_runs([experiment.experiment_id], condition)
        assert run.data.tags["study"] == version.study


def test_a_study_nests_under_the_active_run(study, tmp_path):
    database = tmp_path / "mlruns" / "mlflow.db"
    database.parent.mkdir()
    ensure_database(database)
    with tracking_in(database):
        experiment = mlflow.create_experiment("mine", str(tmp_path))
        with mlflow.start_run(experiment_id=experiment) as parent:
            version = run_here(study, nested=True)
    children = f"tags.`{PARENT_TAG}` = '{parent.info.run_id}'"
    (child,) = mlflow_client(version).search_runs([parent.info.experiment_id], children)
    assert child.info.run_name == "pso-tree"


def test_a_description_keeps_what_users_wrote_and_their_names_stay_text():
    edited = f"Checked.\n\n{with_own_part('', 'old words')}\n\nApproved."
    assert with_own_part(edited, r"new \1 words") == edited.replace("old", r"new \1")
    assert not set("<>[]*_") & set(Links("1", {}, "", False).to_run("<b>_[x]*"))


def test_the_database_of_release_0_1_0_opens_whole_with_no_run_doubled(tmp_path):
    store = Store.at(shutil.copytree(SAMPLES / "store-1", tmp_path / "mlruns"))
    ensure_database(store.database)
    with closing(sqlite3.connect(store.database)) as database:
        database.executescript((SAMPLES / "store-1-mlflow.sql").read_text(encoding="utf-8"))
    version = store.find("banks")
    before = {run.info.run_id: run.data.params for run in mlflow_runs(version)}
    catch_up(version)
    assert {run.info.run_id: run.data.params for run in mlflow_runs(version)} == before
    assert_mirrored(version)
    shown = in_view(version, views.CURRENT)
    assert shown[0].info.run_name == version.result().winner
    assert all(run.data.tags[DESCRIPTION_TAG].count("this search's trials") <= 1 for run in shown)
    assert mlflow_client(version).list_artifacts(shown[0].info.run_id)[0].path == "config.json"
