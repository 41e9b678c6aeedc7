"""What a dataset is besides its two frames, in a form that is stored as JSON and is light to import."""

from pydantic import BaseModel, ConfigDict

from tuner.data.settings import IndexSettings
from tuner.results import Task

Label = bool | int | float | str


class DatasetFacts(BaseModel):
    """The fields of a `Dataset` other than its frames, which are described there."""

    model_config = ConfigDict(frozen=True)

    target_name: str
    classes: list[Label] | None = None
    positive: int = 1
    frequency: str | None = None
    day_first: bool | None = None
    horizon: int = 0
    index: IndexSettings | None = None
    scale_target: bool = False
    known_after: int = 0
    within: int | None = None
    directions: dict[str, int] = {}
    base_rate: float | None = None

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def gap(self) -> int:
        """How many periods pass until a row's target is known."""
        return self.horizon + self.known_after

    @property
    def positive_label(self) -> Label | None:
        """The positive class as the user wrote it; None unless there are two classes."""
        return self.classes[self.positive] if self.classes and len(self.classes) == 2 else None
