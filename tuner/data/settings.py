"""The `[data]` and `[validation]` tables of a study file."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictInt, model_validator

from tuner.data.options import TableOptions

Lag = Annotated[StrictInt, Field(ge=0, le=100)]
SplitKind = Literal["kfold", "group", "forward", "holdout", "loo", "none"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class IndexSettings(Settings):
    """A target that is computed: the soundness index of these columns."""

    columns: tuple[str, ...] = Field(min_length=2)
    scaling: Literal["pooled", "entity"] = "pooled"
    components: StrictInt = Field(default=1, ge=1)
    lower_is_sounder: tuple[str, ...] | None = None


class DataSettings(TableOptions):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # 2020 may name a column

    path: str | None = None
    builtin: str | None = None
    target: str
    features: tuple[str, ...] | None = Field(default=None, min_length=1)
    drop: tuple[str, ...] = ()
    entity: str | None = None
    time: str | None = None
    horizon: StrictInt = Field(default=0, ge=0, le=1000)
    lags: Lag | dict[str, tuple[Lag, ...]] | None = None
    task: Literal["classification", "regression"] | None = None
    positive: str | int | bool | None = None  # default: the rarer of two classes
    index: IndexSettings | None = None
    scale_target: bool = False  # score on the target min-max scaled by each fold's training rows

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        roles = [name for name in (self.target, self.entity, self.time) if name is not None]
        if self.path and self.builtin:
            raise ValueError("give path or builtin, not both")
        if (self.horizon or self.lags is not None) and not self.time:
            raise ValueError("horizon and lags need `time`, the column that holds the period")
        if len(set(roles)) < len(roles):
            raise ValueError("target, entity and time must be different columns")
        if self.target in (self.features or ()):
            raise ValueError("the target cannot be a feature; `lags` adds its past values")
        if self.index and self.index.scaling == "entity" and not self.entity:
            raise ValueError('index.scaling = "entity" needs `entity`')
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


class ValidationSettings(Settings):
    metric: str | None = None
    inner: SplitSettings = SplitSettings()
    outer: SplitSettings = SplitSettings()

    @model_validator(mode="after")
    def _need_inner_folds(self) -> Self:
        if self.inner.kind == "none":
            raise ValueError('only the outer folds can be "none"')
        return self
