"""The one search loop. It knows no model and no data."""

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Integral, Real
from time import perf_counter

from tuner.errors import Halted, InputError, TunerError
from tuner.optimizers import Optimizer
from tuner.results import Ending
from tuner.search.pruning import Pruner
from tuner.space import Space
from tuner.trial import Bar, Candidate, Outcome, Trial, best_trial

Evaluate = Callable[[Sequence[Candidate]], Generator[Outcome]]

# A search has stalled after both so many proposals and so many batches in a row with nothing new.
# That is longer than a swarm of any size waits before it scatters afresh.
PATIENCE = 1200
PATIENCE_IN_BATCHES = 60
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
        if self.seconds is not None and not (isinstance(self.seconds, Real) and self.seconds > 0):
            raise InputError(f"seconds must be a number above 0; got {self.seconds!r}.")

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


def search(
    space: Space,
    optimizer: Optimizer,
    evaluate: Evaluate,
    budget: Budget,
    journalled: Iterable[Trial] = (),
    on_trial: Callable[[Trial], None] = lambda trial: None,
    pruner: Pruner | None = None,
    signs: Sequence[int] = (),
) -> SearchRun:
    """Ask, evaluate and tell until the budget or the space runs out.

    Parameters
    ----------
    space, optimizer, budget
    evaluate : callable
        Yields an outcome for each candidate of a batch, in order.
    journalled : iterable of Trial
        To resume: the optimizer proposes these again, and they are answered without work.
    on_trial : callable
        Sees only the new trials.
    pruner : Pruner, optional
        Gives each candidate a `bar`. It comes from earlier batches only, so neither the number of
        workers nor a resume changes what is dropped.
    signs : sequence of int
        With several objectives: 1 for each of an outcome's `values` that is better higher, else -1.
    """
    earlier = {trial.candidate.key: trial for trial in journalled}
    by_number = {trial.number: trial for trial in earlier.values()}
    clock_zero = perf_counter()
    losses: dict[tuple[str, bytes], float | tuple[float, ...]] = {}
    trials: list[Trial] = []
    idle_batches: list[int] = []  # their sizes
    while len(idle_batches) < PATIENCE_IN_BATCHES or sum(idle_batches) < PATIENCE:
        batch = [space.decode(point) for point in optimizer.ask()]
        if not batch:
            return SearchRun(trials, "covered")
        new = list({candidate.key: candidate for candidate in batch if candidate.key not in losses}.values())
        new = new if budget.trials is None else new[: budget.trials - len(trials)]
        idle_batches = [] if new else [*idle_batches, len(batch)]
        bar = pruner.bar(trials) if pruner and new else None
        waiting = [candidate for candidate in new if candidate.key not in earlier]
        if bar is not None:
            waiting = [replace(candidate, bar=bar) for candidate in waiting]
        with closing(evaluate(waiting)) as outcomes:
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
                losses[candidate.key] = _loss_to_tell(trial.outcome, bar, signs)
                if ending := "covered" if len(trials) >= space.size else budget.spent(trials):
                    return SearchRun(trials, ending)
        optimizer.tell([losses[candidate.key] for candidate in batch])
    return SearchRun(trials, "stalled")


def _loss_to_tell(outcome: Outcome, bar: Bar | None, signs: Sequence[int]) -> float | tuple[float, ...]:
    if len(signs) > 1:
        if outcome.status != "finished":
            return (math.inf,) * len(signs)
        return tuple(-sign * value for sign, value in zip(signs, outcome.values, strict=True))
    if outcome.pruned and bar is not None:
        return max(outcome.loss, bar.loss)  # the loss of part of the work may flatter it
    return outcome.loss
