"""The one search loop. It knows no model and no data."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any, Literal

from tuner.errors import Halted, InputError, TunerError
from tuner.optimizers import Optimizer
from tuner.space import Space
from tuner.trial import Candidate, Outcome, Trial, best_trial

Evaluate = Callable[[Sequence[Candidate]], Generator[Outcome, None, None]]
Ending = Literal["trials", "seconds", "covered", "stalled"]

# Proposals in a row that were all tried before. More than a swarm makes before it scatters afresh.
PATIENCE = 1200
OTHER_TRIALS = (
    "The search no longer proposes the trials in its journal, so it cannot be continued: the code or the "
    "machine's arithmetic has changed. Run the study under another name or in another store."
)


@dataclass(frozen=True)
class Budget:
    trials: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.trials is not None and not (isinstance(self.trials, Integral) and self.trials >= 1):
            raise InputError(f"trials must be a whole number of at least 1; got {self.trials!r}.")
        if self.seconds is not None and not self.seconds > 0:
            raise InputError(f"seconds must be above 0; got {self.seconds!r}.")

    def spent(self, trials: Sequence[Trial]) -> Ending | None:
        """Read from the trials alone, so that a replay stops where the first run did."""
        if self.trials is not None and len(trials) >= self.trials:
            return "trials"
        if self.seconds is not None and trials[-1].elapsed >= self.seconds:
            return "seconds"
        return None


@dataclass(frozen=True)
class SearchRun:
    trials: list[Trial]
    ending: Ending

    @property
    def best(self) -> Trial:
        if (trial := best_trial(self.trials)) is not None:
            return trial
        error, count = Counter(trial.outcome.error for trial in self.trials).most_common(1)[0]
        raise TunerError(f"all {len(self.trials):,} trials failed, {count:,} of them with {error}")

    def summary(self) -> dict[str, Any]:
        counts = {"trials": len(self.trials), "failed": sum(trial.failed for trial in self.trials)}
        return {**counts, "ending": self.ending, "search_score": self.best.outcome.score}


def search(
    space: Space,
    optimizer: Optimizer,
    evaluate: Evaluate,
    budget: Budget,
    journalled: Iterable[Trial] = (),
    on_trial: Callable[[Trial], None] = lambda trial: None,
) -> SearchRun:
    """Ask, evaluate and tell until the budget or the space runs out.

    To resume, pass the `journalled` trials: the optimizer proposes them again and they are answered
    without work. `on_trial` sees only the new ones.
    """
    earlier = {trial.candidate.key: trial for trial in journalled}
    by_number = {trial.number: trial for trial in earlier.values()}
    clock_zero = perf_counter()
    losses: dict[tuple[str, bytes], float] = {}
    trials: list[Trial] = []
    repeats = 0
    while repeats < PATIENCE:
        batch = [space.decode(point) for point in optimizer.ask()]
        if not batch:
            return SearchRun(trials, "covered")
        new = list({candidate.key: candidate for candidate in batch if candidate.key not in losses}.values())
        new = new if budget.trials is None else new[: budget.trials - len(trials)]
        repeats = 0 if new else repeats + len(batch)
        with closing(evaluate([candidate for candidate in new if candidate.key not in earlier])) as outcomes:
            for candidate in new:
                trial = earlier.get(candidate.key)
                if trial is not by_number.get(len(trials)):
                    raise Halted(OTHER_TRIALS)
                if trial is None:
                    trial = Trial(len(trials), candidate, next(outcomes), perf_counter() - clock_zero)
                    on_trial(trial)
                else:  # a replay costs no budget
                    clock_zero = perf_counter() - trial.elapsed
                trials.append(trial)
                losses[candidate.key] = trial.outcome.loss
                if ending := "covered" if len(trials) >= space.size else budget.spent(trials):
                    return SearchRun(trials, ending)
        optimizer.tell([losses[candidate.key] for candidate in batch])
    return SearchRun(trials, "stalled")
