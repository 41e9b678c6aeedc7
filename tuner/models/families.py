"""The bundled families. To add one, give it a folder, a line here and a file in search_spaces/."""

from functools import cache
from typing import Any

from tuner.errors import InputError, suggest
from tuner.models.anfis.family import ANFIS
from tuner.models.ann.family import ANN
from tuner.models.boosting.family import BOOSTING, LIGHTGBM
from tuner.models.family import Family
from tuner.models.forest.family import EXTRA_TREES, FOREST
from tuner.models.gaussian_process.family import GAUSSIAN_PROCESS
from tuner.models.linear.family import LINEAR
from tuner.models.single.family import SINGLE
from tuner.models.svm.family import SVM
from tuner.models.tree.family import TREE
from tuner.models.users import users_family
from tuner.results import Task

DUMMY = Family(
    "dummy",
    "sklearn.dummy:DummyClassifier",
    "sklearn.dummy:DummyRegressor",
    scaling="none",
    uses_features=False,
)
FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        *(SVM, TREE, ANN, ANFIS, LINEAR, GAUSSIAN_PROCESS),
        *(FOREST, EXTRA_TREES, BOOSTING, LIGHTGBM, SINGLE, DUMMY),
    )
}
# What a pipeline of a bundled family may hold, beyond the types that skops itself trusts.
TRUSTED_TYPES = (
    "numpy.dtype",
    "tuner.models.labels.LabelledClassifier",
    "tuner.models.preparation.Preparer",
    "tuner.models.preparation.Unprepared",
    *dict.fromkeys(name for family in FAMILIES.values() for name in family.trusted_types),
)


def find_family(model: Any, task: Task) -> Family:
    """The family for a bundled name, for "package.module:Class", or for a class or an estimator object.

    Raises
    ------
    InputError
        If there is none, if it cannot do the task, or if it cannot run on this machine.
    """
    if isinstance(model, Family):
        family = model
    elif not isinstance(model, str) or model.count(":") == 1:
        family = users_family(model, task)
    elif model in FAMILIES:
        family = FAMILIES[model]
    else:
        raise InputError(
            f'unknown model {model!r}. {suggest(model, FAMILIES)} Or write "package.module:Class".'
        )
    if reason := family.unavailable():
        raise InputError(reason)
    family.estimator_class(task)
    return family


@cache
def family_of(estimator_class: type) -> Family | None:
    """The bundled family whose estimator this is."""
    path = f"{estimator_class.__module__}."
    for family in FAMILIES.values():
        if path + estimator_class.__name__ in family.trusted_types:
            return family
        for reference in filter(None, (family.classifier, family.regressor)):
            module, name = reference.split(":")
            if name == estimator_class.__name__ and path.startswith(f"{module}."):
                return family
    return None
