"""The study file: its keys, and messages that say where it is wrong."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, StrictInt, ValidationError

from tuner.data.settings import DataSettings, Settings, ValidationSettings
from tuner.errors import InputError, suggest
from tuner.store.layout import name_from
from tuner.study.bundled import bundled
lazy from tuner.models.families import FAMILIES

MOST_TRIALS = 10_000_000
MOST_REPEATS = 1000
SOURCE_KEYS = ("data.path", "data.builtin", "data.events.path", "data.events.builtin")
Override = tuple[str, Any]  # a dotted key and its value


class SearchSettings(Settings):
    name: str | None = None
    model: Any  # a family's name or "package.module:Class"; from Python, a class or an estimator too
    optimizer: str | None = None
    options: dict[str, Any] = {}  # the optimizer's
    trials: StrictInt | None = Field(default=None, ge=1, le=MOST_TRIALS)
    seconds: float | None = Field(default=None, gt=0)
    features: tuple[str, ...] | None = Field(default=None, min_length=1)
    select_features: bool | None = None
    min_features: StrictInt | None = Field(default=None, ge=1)
    max_features: StrictInt | None = Field(default=None, ge=1)
    keep: tuple[str, ...] = ()
    front: bool = False
    space: Any = None  # a bundled space's name, a path, or a table
    recipe: Literal["guided", "plain"] = "guided"

    @property
    def shapes_a_mask(self) -> bool:
        return bool(self.min_features or self.max_features or self.keep or self.front)

    @property
    def names_a_mask(self) -> bool:
        return bool(self.select_features) or self.shapes_a_mask


class TrackingSettings(Settings):
    experiment: str | None = Field(default=None, min_length=1, max_length=500)
    nested: bool = False


class ListedSearches(Settings):
    search: tuple[SearchSettings, ...] = ()


class StudySettings(Settings):
    name: str | None = None
    description: str = ""
    seed: StrictInt = Field(default=0, ge=0, lt=2**32)
    baselines: tuple[str, ...] | None = None
    data: DataSettings
    validation: ValidationSettings = ValidationSettings()
    blend: bool | None = None  # default: true with search = "auto"
    repeats: StrictInt = Field(default=1, ge=1, le=MOST_REPEATS)
    mlflow: TrackingSettings = TrackingSettings()
    search: tuple[SearchSettings, ...] | Literal["auto"] = ()


@dataclass(frozen=True)
class Study:
    name: str
    settings: StudySettings
    folder: Path  # that its paths are relative to
    search_overrides: Sequence[Override] = ()  # that wait until "auto" has chosen the searches

    def with_overrides(self, searches: Sequence[SearchSettings]) -> tuple[SearchSettings, ...]:
        table = {"search": [search.model_dump(exclude_unset=True) for search in searches]}
        return validated(ListedSearches, override(table, self.search_overrides)).search


def load_study(source: str | Path | Mapping[str, Any], overrides: Iterable[Override] = ()) -> Study:
    """From a file, a bundled study's name, or a mapping laid out like the file."""
    if isinstance(source, Mapping):
        table, stem, folder, where = _copied(source), "study", Path.cwd(), ""
    else:
        path = Path(source)
        folder = path.resolve().parent
        if not path.is_file():
            studies = bundled("experiments")
            if str(source) not in studies:
                raise InputError(
                    f"{source} is no study file and no bundled study. {suggest(source, studies)}"
                )
            path, folder = studies[str(source)], Path.cwd()
        table, stem, where = read_toml(path), path.stem, f"{path.name}: "
    table = _with_base(table, where)
    named = _named_columns(table)
    waiting = []
    for key, value in overrides:
        if table.get("search") == "auto" and key.startswith("search."):
            waiting.append((key, value))
        else:
            override(table, [(key, value)])
    _drop_renames_to(named - _named_columns(table), table)
    settings = validated(StudySettings, table, where)
    return Study(name_from(stem) if settings.name is None else settings.name, settings, folder, waiting)


def _copied(value: Any) -> Any:
    """Tables and lists are copied, since overrides change them. A user's own objects are left as they are."""
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if isinstance(value, list) else value


def _with_base(table: dict[str, Any], where: str) -> dict[str, Any]:
    """`base` names a bundled study to start from. Keys of [data] and [validation] replace its keys."""
    if "base" not in table:
        return table
    name, studies = str(table.pop("base")), bundled("experiments")
    if name not in studies:
        raise InputError(f"{where}base: no bundled study is named {name!r}. {suggest(name, studies)}")
    base = _with_base(read_toml(studies[name]), where)
    named = _named_columns(base)
    for section in ("data", "validation"):
        if isinstance(own := table.get(section, {}), dict):
            inherited = {
                key: v for key, v in base.get(section, {}).items() if key != "builtin" or "path" not in own
            }
            table[section] = inherited | own
    merged = base | table
    _drop_renames_to(named - _named_columns(merged), merged)
    return merged


def _named_columns(table: dict[str, Any]) -> set[str]:
    data = table.get("data")
    if not isinstance(data, dict):
        return set()
    index = data.get("index")
    lists = [data.get("features"), index.get("columns") if isinstance(index, dict) else None]
    listed = [name for names in lists if isinstance(names, list) for name in names]
    return {str(name) for name in (*listed, *map(data.get, ("target", "entity", "time")))}


def _drop_renames_to(unused: set[str], table: dict[str, Any]) -> None:
    """Whoever gives a study their own column names no longer needs its names for those columns."""
    data = table.get("data")
    if isinstance(data, dict) and isinstance(data.get("rename"), dict):
        data["rename"] = {old: new for old, new in data["rename"].items() if str(new) not in unused}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, OSError) as error:
        advice = "" if path.suffix == ".toml" else ". If it is a table, `tuner init` writes a study of it."
        raise InputError(f"{path} cannot be read as TOML: {error}{advice}") from None


def parse_override(text: str) -> Override:
    """`KEY=VALUE`, where the value is TOML or else plain text."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set takes KEY=VALUE, such as search.trials=100; got {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()


def override(table: dict[str, Any], overrides: Iterable[Override]) -> dict[str, Any]:
    """Set dotted keys in place. An empty value removes its key."""
    for key, value in overrides:
        _assign(table, key.split("."), value, key)
    return table


def validated[Schema: BaseModel](schema: type[Schema], table: Mapping[str, Any], where: str = "") -> Schema:
    try:
        return schema.model_validate(table)
    except ValidationError as invalid:
        # An unknown key first: it usually explains a missing one.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise InputError(where + _explain(schema, error)) from None


def _assign(table: Any, path: list[str], value: Any, key: str) -> None:
    """In the list of searches a step is a name or a position from 0; without one, it means all."""
    step, *rest = path
    if isinstance(table, list):
        chosen = [search for at, search in enumerate(table) if step in (str(at), _search_name(search))]
        if chosen and rest:
            table, path = chosen, rest
        elif step not in SearchSettings.model_fields:
            known = [*map(_search_name, table), *SearchSettings.model_fields]
            raise InputError(f"--set {key}: {step!r} is no search and no key of one. {suggest(step, known)}")
        for search in table:
            _assign(search, path, value, key)
    elif not isinstance(table, dict):
        raise InputError(f"--set {key}: {table!r} is not a table, so it has no {step!r}.")
    elif step == "space" and rest and not isinstance(table.get(step), dict):
        table[step] = {"base": table.get(step) or table.get("model")}
        _assign(table[step], rest, value, key)
    elif rest:
        _assign(table.setdefault(step, {}), rest, value, key)
    elif value is None or (isinstance(value, str) and not value):
        table.pop(step, None)
    else:
        table[step] = value
        if key in SOURCE_KEYS:  # one source replaces the other
            table.pop("builtin" if step == "path" else "path", None)


def _search_name(search: Any) -> str:
    if not isinstance(search, dict):
        return ""
    model = str(search.get("model"))
    optimizer = search.get("optimizer") or (FAMILIES[model].optimizer if model in FAMILIES else "tpe")
    return search.get("name") or default_search_name(str(optimizer), model)


def default_search_name(optimizer: str, model: str) -> str:
    return name_from(f"{optimizer.split(':')[-1]}-{model.split(':')[-1]}")


def _explain(schema: type[BaseModel], error: Any) -> str:
    place, section = "", schema
    for step in error["loc"]:
        if isinstance(step, int):
            place += f"[{step}]"
        elif step in section.model_fields:
            place += f".{step}"
            annotation = section.model_fields[step].annotation
            section = _section_in(annotation) or Settings
    place = place.removeprefix(".")
    prefix = f"{place}: " if place else ""
    if error["type"] == "extra_forbidden":
        key = error["loc"][-1]
        return f"{prefix}unknown key {key!r}. {suggest(key, section.model_fields)}"
    if error["type"] == "missing":
        return f"{place} is missing."
    if error["type"] == "value_error":
        return f"{prefix}{error['ctx']['error']}."
    if error["type"] == "literal_error":
        valid = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{place}: {error['input']!r} is not valid. {suggest(error['input'], valid)}"
    if place == "search" and error["type"] == "tuple_type":
        return 'search: write [[search]], in double brackets, above each search, or search = "auto".'
    expected = {"tuple_type": "must be a list", "model_type": "must be a table"}.get(error["type"])
    return f"{place}: {expected or error['msg'].replace('Input should', 'must')}; got {error['input']!r}."


def _section_in(annotation: Any) -> type[BaseModel] | None:
    """The settings class that a field holds, alone or within a tuple or a union."""
    if hasattr(annotation, "model_fields"):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
