"""What `tuner ui` does before it serves: bring MLflow up to date, and make the links."""

from collections.abc import Callable
from contextlib import suppress

from tuner.environment import library_version
from tuner.errors import TunerError
from tuner.store.layout import Store, StudyBusy
from tuner.tracking import views
from tuner.tracking.database import TooNew, prepare
from tuner.tracking.destination import Destination, Refused
from tuner.tracking.library import silence_mlflow, without_credentials
from tuner.tracking.mirror import catch_up, experiment_of
from tuner.tracking.remote import plain_errors

ALL_STUDIES = "All studies"
Tell = Callable[[str], None]


def own_ui(destination: Destination) -> str | None:
    """The address of the user's MLflow server, which has a UI already."""
    return without_credentials(destination.uri).rstrip("/") if destination.uri.startswith("http") else None


def open_destination(store: Store, tell: Tell) -> Destination:
    """The tracking store, in a state that the installed MLflow can serve."""
    destination = Destination.of(store)
    if destination.is_server:
        return destination
    silence_mlflow()
    try:
        with plain_errors(destination):
            prepare(destination)
    except TunerError as error:
        if isinstance(error, TooNew) and destination.own_database:
            spare = store.database.with_name(f"mlflow-{library_version('mlflow')}.db")
            tell(
                f"A later MLflow has upgraded {store.database}, which stays as it is. "
                f"This shows {spare.name}, made from the journal."
            )
            return Destination.own(spare)
        advice = " Delete that file to have it rebuilt." if destination.own_database else ""
        raise TunerError(f"{destination.name} cannot be opened: {str(error).rstrip('.')}.{advice}") from None
    return destination


def study_links(store: Store, studies: list[str], destination: Destination, tell: Tell) -> dict[str, str]:
    """Each study's part of a UI address, after one for all of them. A study that MLflow refuses has none."""
    links, experiments, problems = {}, {}, []
    for study in studies:
        try:
            experiments[study] = _catch_up(store, study, destination)
        except TunerError as problem:
            problems.append(str(problem))
        else:
            links[study] = views.link_to(views.current_key(store.find(study)), experiments[study])
    problems = list(dict.fromkeys(problems))
    if not links:
        raise TunerError(" ".join(problems))
    for text in problems:
        tell(text)
    if len(links) == 1:
        return links
    view = views.all_studies_key([store.find(study).header for study in links])
    return {ALL_STUDIES: views.link_to(view, *dict.fromkeys(experiments.values())), **links}


def _catch_up(store: Store, study: str, destination: Destination) -> str:
    newest = store.find(study)
    try:
        with store.locked(study):
            experiment = catch_up(newest, destination)
            for version in store.versions(study):
                if version != newest:
                    with suppress(Refused):  # its experiment may be one that was deleted and left behind
                        catch_up(version, destination)
            return experiment
    except StudyBusy:  # its own process is logging it
        return experiment_of(newest, destination)
