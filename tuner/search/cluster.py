"""Whole searches on a Dask cluster: one task per fold, since a trial is cheaper than a round trip."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping

from threadpoolctl import threadpool_limits

from tuner.errors import InputError, TunerError
from tuner.search.loop import SearchRun
from tuner.search.nesting import Problem, Search, run_search
from tuner.search.workers import Workers
from tuner.trial import Trial

CONNECT_SECONDS = 10
WORKER_SECONDS = 60


class Cluster:
    def __init__(self, address: str, problem: Problem) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--cluster needs Dask: pip install 'bank-tuner[cluster]'.") from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TunerError(f"No Dask scheduler answers at {address}: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            self._client.close()
            raise TunerError(f"The scheduler at {address} has no workers.") from None
        # A task, not scattered data: the scheduler can give it out again when its worker dies.
        self._problem = self._client.submit(pickle.loads, pickle.dumps(problem))

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def run(
        self, search: Search, journalled: Mapping[str, list[Trial]], on_trial: Callable[[str, Trial], None]
    ) -> Iterator[tuple[str, SearchRun]]:
        """Every fold at once. Each one's trials are reported as it ends, and the runs yielded in order."""
        from concurrent.futures import CancelledError

        from distributed import as_completed

        folds = {
            self._client.submit(_run_fold, self._problem, search, fold, _Packed(trials), pure=False): fold
            for fold, trials in journalled.items()
        }
        runs: dict[str, SearchRun] = {}
        for future in as_completed(folds, loop=self._client.loop):
            fold = folds[future]
            try:
                runs[fold] = future.result()
            except CancelledError:
                raise ConnectionError("The Dask scheduler was lost. Run the study again to resume.") from None
            known = {trial.candidate.key for trial in journalled[fold]}
            for trial in runs[fold].trials:
                if trial.candidate.key not in known:
                    on_trial(fold, trial)
        return ((fold, runs[fold]) for fold in journalled)


class _Packed:
    """Keeps Dask from searching a long list of trials for futures."""

    def __init__(self, trials: list[Trial]) -> None:
        self.trials = trials


def _run_fold(problem: Problem, search: Search, fold: str, journalled: _Packed) -> SearchRun:
    threadpool_limits(1)  # not put back: other folds are running in this process
    warnings.filterwarnings("ignore", module="sklearn")
    with Workers(1) as workers:
        return run_search(problem, search, fold, workers, journalled.trials)
