"""What a study fixes before it runs, and what it finds. The store keeps these as JSON. Light to import."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from tuner.errors import InputError, suggest

Params = dict[str, Any]  # a candidate's values, under the names that its space gives them
Task = Literal["classification", "regression"]
Kind = Literal["search", "baseline", "blend"]
Ending = Literal["trials", "seconds", "covered", "stalled"]
Scores = dict[str, float | None]  # by metric; None where a metric is undefined

FORMAT = 2  # of a store's files and of an export
BLEND = "blend"  # the name of a study's blend


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Estimate(Stored):
    """A score on held-out rows. Its 95% interval is None where they are too few."""

    value: float
    low: float | None = None
    high: float | None = None


class Config(Stored):
    """All that it takes to fit one model."""

    model: str  # a family's name, or "package.module:Class"
    params: Params
    features: list[str]


class Calibration(Stored):
    """Turns class scores into probabilities: softmax(slope * log(scores + floors) + intercepts)."""

    slope: float
    intercepts: list[float]  # one for each class
    floors: list[float]  # one for each class, so that a score of 0 is not taken for certainty


class Member(Config):
    search: str  # the search or baseline that found it
    weight: float = 1.0
    calibration: Calibration | None = None

    @property
    def config(self) -> Config:
        return Config(model=self.model, params=self.params, features=self.features)


class Recipe(Stored):
    """Everything that was chosen inside one set of training rows."""

    members: list[Member]  # their calibrated log odds, or their numbers, are summed by weight
    # The class with the highest probability times its weight is predicted. None keeps the model's own labels.
    class_weights: list[float] | None = None
    interval: tuple[float, float] | None = None  # added to a predicted number, these give its interval
    reach: float | None = None  # a member's number counts as at most this far from the members' median


class Assessment(Stored):
    """How a way of making models did on the outer folds."""

    estimate: Estimate | None = None  # with repeats, their mean
    metrics: Scores = {}
    confusion: list[list[int]] | None = None  # of the first repeat, by true and predicted class
    repeats: list[float] = []  # the score of each repeat, where there are several
    deviation: float | None = None  # of those scores
    # Of a user's function only, so that comparing never needs it: the scores with groups of rows left out.
    jackknife: list[list[float | None]] | None = None


class FrontPoint(Stored):
    """A search's best model of one size."""

    size: int
    features: list[str]
    params: Params
    estimate: Estimate | None = None
    search_score: float | None = None
    recipe: Recipe


class Choice(Stored):
    """What a search chose inside one outer fold."""

    params: Params
    features: list[str]


class Entry(Assessment):
    """A search, a baseline or the blend. Its config and recipe are those chosen on all rows."""

    name: str
    kind: Kind
    model: str
    optimizer: str | None = None
    params: Params = {}
    features: list[str] = []
    recipe: Recipe | None = None  # None after a failure, and for whatever is no model of the features
    selection_score: float | None = None  # what the winner is chosen by
    training_metrics: Scores | None = None  # only beside a hold-out
    error: str | None = None
    seconds: float = 0.0
    rules: list[str] = []
    # Of a search. The counts, the ending and the score are those on all rows, in the first repeat.
    trials: int = 0
    failed: int = 0
    pruned: int = 0
    ending: Ending | None = None
    search_score: float | None = None
    tested_search_score: float | None = None  # of the search that a hold-out tested, which saw fewer rows
    trials_by_fold: dict[str, int] = {}
    folds: list[Choice] = []
    feature_frequency: dict[str, float] = {}  # the share of outer folds that chose each feature
    front: list[FrontPoint] = []
    smallest_size: int | None = None  # of the front, that is not clearly worse than its best
    # Of the blend.
    members: list[Member] = []


class Dependence(Stored):
    """How the held-out rows depend on each other, which an interval must allow for."""

    overlap: float  # held-out rows over the rows of one training set
    by_period: bool


class Result(Stored):
    """What `tuner show --json` prints."""

    study: str
    version: str
    task: Literal[Task, "function"]
    metric: str
    rows: int | None = None
    tested_rows: int = 0
    target: str | None = None
    classes: list[Any] | None = None  # in the order of their codes
    positive: Any = None
    repeats: int = 1
    winner: str | None = None
    winner_chosen_on: str
    blend: Entry | None = None
    searches: list[Entry]
    baselines: list[Entry] = []
    notes: list[str] = []
    validation: Dependence | None = None  # None without outer folds
    budgets: dict[str, tuple[int | None, float | None]] = {}  # trials and seconds in each fold
    origin: dict[str, Any] = {}  # the `[data]` table that reads these rows again
    data_fingerprint: str | None = None
    folds_fingerprint: str | None = None
    predictions: str | None = None  # the file of held-out predictions

    @property
    def entries(self) -> list[Entry]:
        """The blend, the searches, then the baselines."""
        blend = [self.blend] if self.blend else []
        return [*blend, *self.searches, *self.baselines]

    @property
    def failures(self) -> list[str]:
        """A sentence for each search that failed."""
        return [f"Search {entry.name!r}: {entry.error}" for entry in self.searches if entry.error]

    def as_json(self) -> dict[str, Any]:
        """Without the jackknife, which only `compare` reads."""
        each = {"__all__": {"jackknife"}}
        left_out: dict[str, Any] = {"blend": {"jackknife"}, "searches": each, "baselines": each}
        return {"format": FORMAT, **self.model_dump(mode="json", exclude=left_out)}

    def entry(self, name: str) -> Entry:
        by_name = {entry.name: entry for entry in self.entries}
        if name not in by_name:
            raise InputError(f"Study {self.study!r} has no search {name!r}. {suggest(name, by_name)}")
        return by_name[name]


class Planned(Stored):
    """A search, a baseline or the blend, as it was fixed before the run."""

    kind: Kind
    model: str
    features: list[str] = []  # what its masks choose from
    optimizer: str | None = None
    options: dict[str, Any] = {}  # the optimizer's
    space: str | None = None  # equal for equal spaces
    starts: list[Params] = []
    mask: tuple[int, int] | None = None  # the fewest and the most features
    keep: list[str] = []
    front: bool = False
    recipe: Literal["guided", "plain"] | None = None
    code: str | None = None  # a fingerprint of a user's model
    identity: str | None = None  # of all that decides its trials, so that other versions can reuse them


class MlflowSettings(Stored):
    experiment: str | None = None  # default: the study's name
    parent_run: str | None = None  # the id of a run of the user's to nest the study under


class Header(Stored):
    """What was fixed when a version began."""

    study: str
    seed: int
    metric: str
    lower_is_better: bool
    entries: dict[str, Planned]
    metric_identity: str | None = None  # tells two functions of one name apart
    data: str = ""  # a few words on the table
    simulated: bool = False
    origin: dict[str, Any] = {}  # the study file's `[data]` table, with the roles that were found
    validation: dict[str, Any] = {}  # its `[validation]` table
    data_fingerprint: str | None = None
    # These two need pandas, so store/snapshot.py gives them their types. A tuned function has neither.
    dataset: dict[str, Any] | None = None
    rows: dict[str, Any] | None = None
    mlflow: MlflowSettings = MlflowSettings()
    libraries: dict[str, str] = {}
    created: float = 0.0

    @property
    def sign(self) -> int:
        """1 where a higher score is better, -1 where a lower one is."""
        return -1 if self.lower_is_better else 1
