"""The `[data]` and `[validation]` tables of a study file."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, field_validator, model_validator

from tuner.data.options import Condition, TableOptions
from tuner.results import Task
from tuner.tables.options import ReadOptions

Lag = Annotated[StrictInt, Field(ge=0, le=100)]
PeriodCount = Annotated[StrictInt, Field(ge=1, le=1000)]
SplitKind = Literal["kfold", "group", "forward", "holdout", "loo", "none"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class IndexSettings(Settings):
    """A target that is computed: the soundness index of these columns."""

    columns: tuple[str, ...] = Field(min_length=2)
    scaling: Literal["pooled", "entity"] = "pooled"
    components: StrictInt = Field(default=1, ge=1)
    lower_is_sounder: tuple[str, ...] | None = None


class EventSettings(ReadOptions):
    """A table of events, such as a list of failures, with a row for each."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    path: str | None = None  # relative to the study file
    builtin: str | None = None
    entity: str | None = None  # default: the column that is named as the study's entity is
    date: str | None = None  # default: the table's one column of dates
    filter: dict[str, Condition] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _need_one_table(self) -> Self:
        if bool(self.path) == bool(self.builtin):
            raise ValueError("give either path or builtin")
        return self


class DataSettings(TableOptions):
    """A role that is None is found from the table's values. False says that there is none."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)  # 2020 may name a column

    path: str | None = None
    builtin: str | None = None
    target: str
    features: tuple[str, ...] | None = Field(default=None, min_length=1)
    drop: tuple[str, ...] = ()
    entity: str | Literal[False] | None = None
    time: str | Literal[False] | None = None
    horizon: StrictInt = Field(default=0, ge=0, le=1000)
    lags: Lag | dict[str, tuple[Lag, ...]] | None = None
    changes: tuple[PeriodCount, ...] = ()  # adds each feature's change over that many periods
    within: PeriodCount | None = None  # the label is an event in the next so many periods
    events: EventSettings | None = None
    known_through: int | str | date | None = None  # the last period whose events are all on record
    known_after: StrictInt | None = Field(default=None, ge=0, le=1000)  # periods until the label is known
    weight: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    base_rate: float | None = Field(default=None, gt=0, lt=1)
    # Each new class, and those that it replaces.
    merge_classes: dict[str, tuple[str | int | bool, ...]] = Field(default_factory=dict)
    task: Task | None = None
    positive: str | int | bool | None = None  # default: the rarer of two classes
    index: IndexSettings | None = None
    scale_target: bool = False  # score on the target min-max scaled by each fold's training rows

    @property
    def entity_column(self) -> str | None:
        return self.entity or None

    @property
    def time_column(self) -> str | None:
        return self.time or None

    @property
    def target_columns(self) -> list[str]:
        """The table's columns that the target comes from."""
        if self.index:
            return list(self.index.columns)
        return [] if self.events else [self.target]

    @property
    def needs_time(self) -> bool:
        """Whether a setting looks up an entity's other periods."""
        return bool(self.horizon or self.lags is not None or self.changes or self.within)

    @field_validator("entity", "time", mode="before")
    @classmethod
    def _name_a_column_or_none(cls, value: Any) -> Any:
        if value is None or value is False:
            return value
        if value is True or not isinstance(value, str | int):
            raise ValueError("give a column's name, or false to say that there is none")
        return str(value)

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        roles = [name for name in (self.target, self.entity, self.time, self.weight) if name]
        if self.path and self.builtin:
            raise ValueError("give path or builtin, not both")
        if len(set(roles)) < len(roles):
            raise ValueError("target, entity, time and weight must be different columns")
        if self.time_from and (not self.time or self.time in self.time_from.columns):
            raise ValueError("time_from needs `time`, a name for the new column of periods")
        if self.target in (self.features or ()):
            raise ValueError("the target cannot be a feature; `lags` adds its past values")
        if both := set(self.increasing) & set(self.decreasing):
            raise ValueError(f"{min(both)!r} cannot be both increasing and decreasing")
        if self.within is None and (self.events or self.known_through is not None):
            raise ValueError("events and known_through need `within`, the periods that the label looks ahead")
        if self.within and (self.horizon or self.index or self.merge_classes or self.task == "regression"):
            raise ValueError(
                "within makes a 0 or 1 label, which rules out horizon, index, merge_classes and regression"
            )
        return self


class SplitSettings(Settings):
    kind: SplitKind | None = None  # default: follows from entity, time and horizon
    folds: StrictInt | None = Field(default=None, ge=1, le=1000)
    test_from: int | str | date | None = None
    share: float = Field(default=0.25, gt=0, lt=1)  # of the rows, for a hold-out without test_from
    separate_entities: bool | None = None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.test_from is not None and self.kind != "holdout":
            raise ValueError('test_from goes with kind = "holdout"')
        if self.folds == 1 and self.kind != "forward":
            raise ValueError('folds must be at least 2; for one split use kind = "holdout"')
        return self


class Costs(Settings):
    """What each kind of mistake costs, in any one unit."""

    miss: float = Field(gt=0)
    false_alarm: float = Field(default=1.0, gt=0)


class ValidationSettings(Settings):
    metric: str | Callable[..., Any] | None = None
    top: float | None = Field(default=None, gt=0, lt=1)  # the share of each period that can be examined
    costs: Costs | None = None
    search_rows: StrictInt | None = Field(default=None, ge=100)  # the most rows that a search uses
    inner: SplitSettings = SplitSettings()
    outer: SplitSettings = SplitSettings()

    @model_validator(mode="after")
    def _need_inner_folds(self) -> Self:
        if self.inner.kind == "none":
            raise ValueError('only the outer folds can be "none"')
        return self
