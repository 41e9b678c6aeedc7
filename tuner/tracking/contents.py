"""What the runs of a version say: one for each search, baseline and blend, and one for each trial."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from tuner.results import Entry, Result
from tuner.store.journal import journalled_times
from tuner.store.layout import Version, digest, read_record
from tuner.tracking.runs import (
    CONFIG_FILE,
    LONGEST_VALUE,
    MODEL_NAME,
    REPORT_FILE,
    RESULT_TAG,
    Metric,
    Model,
    Run,
    as_metrics,
    as_params,
    parameter_metrics,
    quoted,
    run_key,
)
from tuner.trial import Trial, improvements

CONFIG_FIELDS = {"name", "kind", "model", "optimizer", "params", "features", "recipe", "estimate", "error"}
MODEL_FACTS = "data/fitted/config.json"
MILLISECONDS_APART = 1000  # the UI labels compared runs by their starts


class RunMaker:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._header = version.header
        self._stem = cache(lambda name, fold: digest(version.label, 16) + digest([name, fold], 8))
        self._quoted = cache(lambda name: quoted(self._header.entries[name].features))
        self.entry_key = cache(lambda name: self.trial_key(name, "", 0))

    def trial_key(self, search: str, fold: str, number: int) -> str:
        return run_key(f"{self._stem(search, fold)}{number:08x}")

    def trial(self, search: str, fold: str, trial: Trial) -> Run:
        outcome, candidate = trial.outcome, trial.candidate
        started, seconds = journalled_times(outcome)
        features = candidate.features(self._quoted(search))
        tags = {"kind": "trial", "search": search, "fold": fold, "version": self._version.id}
        numbers = {"seconds": seconds, "n_features": len(features) or None}
        if outcome.error is not None:
            tags["error"] = outcome.error[:LONGEST_VALUE]
        elif outcome.pruned:  # under other names, so that they are never ranked with whole scores
            tags["pruned"] = "true"
            numbers |= {"partial_score": outcome.score, "partial_loss": outcome.loss}
        else:
            numbers |= {"score": outcome.score, "loss": outcome.loss}
            numbers |= {f"value.{place}": value for place, value in enumerate(outcome.values, 1)}
        return Run(
            self.trial_key(search, fold, trial.number),
            self.entry_key(search),
            f"{search} {fold} #{trial.number}",
            "FAILED" if trial.failed else "FINISHED",
            start_of(trial),
            round((started + seconds) * 1000),
            as_params(candidate.params, [] if candidate.mask is None else features),
            tags,
            as_metrics(numbers) + parameter_metrics(candidate.params),
        )

    def unfinished(self, name: str, status: str) -> Run:
        header, planned = self._header, self._header.entries[name]
        tags = {
            "kind": planned.kind,
            "study": self._version.study,
            "version": self._version.id,
            "model": planned.model,
            "optimizer": planned.optimizer,
            "metric": header.metric,
            "data": header.data,
            "data_fingerprint": header.data_fingerprint,
            "simulated": "true" if header.simulated else None,
            **{f"version.{library}": number for library, number in header.libraries.items()},
        }
        start = int(header.created * 1000) + MILLISECONDS_APART * list(header.entries).index(name)
        stated = {key: value for key, value in tags.items() if value}
        return Run(self.entry_key(name), None, name, status, start, None, {}, stated, [])

    def finished(self, entry: Entry, result: Result, trials_on_all_rows: Sequence[Trial]) -> Run:
        run = self.unfinished(entry.name, "FAILED" if entry.error else "FINISHED")
        is_winner = entry.name == result.winner
        tags = {"winner": str(is_winner).lower(), "ending": entry.ending, "error": entry.error}
        config = {"study": self._version.label, "metric": result.metric}
        config |= entry.model_dump(mode="json", include=CONFIG_FIELDS)
        files = {CONFIG_FILE: json.dumps(config, indent=1, ensure_ascii=False).encode()}
        if is_winner and self._version.report_path.exists():
            files[REPORT_FILE] = self._version.report_path.read_bytes()
        model = self.model(entry) if entry.name == self._source_of_model() else None
        if is_winner or model:
            tags[RESULT_TAG] = digest(result.model_dump_json())
        rank = _ranks(result, self._header.sign).get(entry.name)
        return run._replace(
            end=run.start + int(entry.seconds * 1000),
            params=as_params({**entry.params, **_members(entry)}, quoted(entry.features)),
            tags=run.tags | {key: value[:LONGEST_VALUE] for key, value in tags.items() if value},
            metrics=[
                *as_metrics({**_scores(entry, result), "rank": rank, **_weights(entry)}),
                *parameter_metrics(entry.params),
                *_convergence(trials_on_all_rows),
                *_front(entry),
            ],
            files=files,
            model=model,
        )

    def model(self, entry: Entry) -> Model:
        version = self._version
        fitted = entry.model_dump_json(include={"name", "params", "features", "recipe"})
        params = {"study": version.study, "version": version.id, "entry": entry.name}
        params["metric"] = self._header.metric
        metrics = as_metrics({"estimate": entry.estimate and entry.estimate.value})
        return Model(digest([version.label, fitted], 32), MODEL_NAME, version.model_folder, params, metrics)

    def _source_of_model(self) -> str | None:
        """The winner, or the best model of the features where the winner uses none."""
        facts = self._version.model_folder / MODEL_FACTS
        return read_record(facts)["config"]["search"] if facts.exists() else None


def start_of(trial: Trial) -> int:
    return round(journalled_times(trial.outcome)[0] * 1000)


def is_chosen_on_estimates(result: Result) -> bool:
    """Not so with a hold-out, which only tests, or without outer folds."""
    scored = [entry for entry in result.entries if entry.selection_score is not None]
    return all(entry.estimate and entry.estimate.value == entry.selection_score for entry in scored)


def _ranks(result: Result, sign: int) -> dict[str, int]:
    """The winner, then the others by the score that it was chosen on."""
    losses = {e.name: -sign * e.selection_score for e in result.entries if e.selection_score is not None}
    others = sorted((name for name in losses if name != result.winner), key=losses.__getitem__)
    names = [result.winner, *others] if result.winner else others
    return {name: rank for rank, name in enumerate(names, 1)}


def _scores(entry: Entry, result: Result) -> dict[str, object]:
    estimate = entry.estimate
    scores: dict[str, object] = {
        "estimate": estimate and estimate.value,
        "estimate_low": estimate and estimate.low,
        "estimate_high": estimate and estimate.high,
        "estimate_deviation": entry.deviation,
        "search_score": entry.search_score,
        "trials": entry.trials if entry.kind == "search" else None,
        "seconds": entry.seconds,
        "n_features": len(entry.features) or None,
        **{f"outer_{name}": value for name, value in entry.metrics.items()},
    }
    if not is_chosen_on_estimates(result):
        scores["selection_score"] = entry.selection_score
    return scores


def _members(entry: Entry) -> dict[str, str]:
    return {
        f"member.{place}": f"{member.search} (weight {member.weight:.3g}): {json.dumps(member.params)}"
        for place, member in enumerate(entry.members, 1)
    }


def _weights(entry: Entry) -> dict[str, float]:
    """A search may have several members in a blend."""
    weights: dict[str, float] = defaultdict(float)
    for member in entry.members:
        weights[f"weight.{member.search}"] += member.weight
    return weights


def _convergence(trials: Sequence[Trial]) -> list[Metric]:
    steps = [(trial.outcome, trial.number) for trial in improvements(trials)]
    if steps and steps[-1][1] < trials[-1].number:
        steps.append((steps[-1][0], trials[-1].number))
    losses = [Metric("best_loss", best.loss, step) for best, step in steps]
    return losses + [Metric("best_score", best.score or 0.0, step) for best, step in steps]


def _front(entry: Entry) -> list[Metric]:
    points = sorted(entry.front, key=lambda point: point.size)
    return [Metric("estimate_by_size", p.estimate.value, p.size) for p in points if p.estimate]
