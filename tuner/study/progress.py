"""What a run tells whoever is watching."""

from tuner.trial import Trial


class Progress:
    """Says nothing. The command draws a progress bar from the same calls."""

    def say(self, note: str) -> None:
        """Something the study understood or left out."""

    def warn(self, problem: str) -> None:
        """Something went wrong that did not stop the study."""

    def begin(self, name: str, folds: int, trials: int | None, seconds: float | None) -> None:
        """A search or baseline starts; the budget is each fold's."""

    def trial(self, fold: str, trial: Trial) -> None:
        """A new trial has ended."""

    def fold_done(self, fold: str) -> None:
        """One fold's search has ended."""
