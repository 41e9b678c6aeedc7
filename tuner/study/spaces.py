"""Finding a search's space, and checking it against its model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from tuner.errors import InputError, suggest
from tuner.models.pipeline import COMMON_PARAMETERS, PREPARATION, Model, is_weight_by_label
from tuner.results import Params, Task
from tuner.space import Choice, Dimension, Space
from tuner.space.parsing import journalled_dimensions
from tuner.space.points import check_start
from tuner.study.bundled import bundled
from tuner.study.schema import read_toml

STARTS = "starts"  # the key of a space that lists starting points


def space_table(space: Any, task: Task, folder: Path, place: str) -> dict[str, Any]:
    """A bundled space, a file or a table, with its `base` and its section for the task merged in."""
    if isinstance(space, str):
        spaces = bundled("search_spaces")
        path = spaces.get(space, folder / space)
        if not path.is_file():
            raise InputError(f"{place}: {space!r} is no file and no bundled space. {suggest(space, spaces)}")
        space = read_toml(path)
    if not isinstance(space, Mapping) or not isinstance(space.get(task, {}), Mapping):
        raise InputError(f"{place}: must be a bundled space's name, a path or a table; got {space!r}.")
    own = {name: entry for name, entry in space.items() if name not in ("base", *get_args(Task))}
    base = {}
    if "base" in space:
        spaces = bundled("search_spaces")
        if str(space["base"]) not in spaces:
            raise InputError(
                f"{place}.base: no bundled space is {space['base']!r}. {suggest(space['base'], spaces)}"
            )
        base = space_table(space["base"], task, folder, place)
    own |= space.get(task, {})
    replaced = {*own, "gamma_factor"} if "gamma" in own else set(own)
    inherited = {name: entry for name, entry in base.items() if name not in replaced}
    if STARTS in inherited:
        inherited[STARTS] = [
            {name: value for name, value in start.items() if name not in replaced} for start in base[STARTS]
        ]
    # The base's order comes first, since a parameter may depend on those before it.
    return {
        name: own.get(name, inherited.get(name)) for name in base | own if name in own or name in inherited
    }


def stated_starts(table: Mapping[str, Any], space: Space, place: str) -> list[Params]:
    """The starting points that a space lists, each checked against it."""
    starts = table.get(STARTS, [])
    if not isinstance(starts, list | tuple):
        raise InputError(
            f"{place}.{STARTS}: must be a list of tables, such as [{{ C = 1 }}]; got {starts!r}."
        )
    for at, start in enumerate(starts):
        check_start(space, start, f"{place}.{STARTS}[{at}]")
    return [dict(start) for start in starts]


def model_dimensions(table: Mapping[str, Any], model: Model, place: str) -> dict[str, Dimension]:
    """The parameters of a space's table, checked against the model."""
    family = model.family
    table = {
        name: [entry] if is_weight_by_label(name, entry) else entry  # one value, though it looks like a range
        for name, entry in table.items()
        if name != STARTS
    }
    valid = [*family.parameter_names(model.task), *COMMON_PARAMETERS]
    for name in table:
        if name not in valid and not family.takes_any_parameter(model.task):
            raise InputError(f"{place}: {family.name} has no parameter {name!r}. {suggest(name, valid)}")
    dimensions = journalled_dimensions(table, place)
    for name in PREPARATION.keys() & dimensions.keys():
        dimension = dimensions[name]
        for value in dimension.values if isinstance(dimension, Choice) else ["a range"]:
            if value not in PREPARATION[name] or dimension.each:
                raise InputError(
                    f"{place}.{name}: {value!r} is not valid. {suggest(value, PREPARATION[name])}"
                )
    try:
        family.check_parameters(list(dimensions))
        for name, dimension in dimensions.items():
            for value in dimension.values if isinstance(dimension, Choice) else ():
                model.config({name: value})
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return dimensions
