"""Numbers, names and findings in words, for the terminal, notebooks and the report. Light to import."""

from collections import defaultdict

from tuner.errors import counted, listing
from tuner.results import Entry, Estimate, Params, Result
lazy from tuner.report.comparing import Comparison

SPELLINGS = {
    "auc": "AUC",
    "f1": "F1",
    "mcc": "MCC",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "pearson_r": "Pearson r",
    "theils_u": "Theil’s U",
}
OPTIMISM = "The search score is the best trial's inner score. It is optimistic: quote the estimate."
NO_ESTIMATE = "Without outer folds there is no honest estimate."
SMALLEST_P = 0.001
ROUNDING = 1e-12  # relative


def spelled(metric: str) -> str:
    if ":" in metric:  # a user's function goes by its own name
        return metric.rpartition(":")[2]
    return SPELLINGS.get(metric, metric.replace("_", " "))


def number(value: float | None, sign: str = "") -> str:
    """Three decimals, or a few significant digits for small and large values. `sign` may be "+"."""
    if value is None:
        return ""
    size = abs(value)
    if size == 0 or 0.01 <= size < 100:
        return f"{value:{sign}z.3f}"
    if 1000 <= size < 1e9:
        return f"{value:{sign}.0f}"
    return f"{value:{sign}.4g}" if size > 1 else f"{value:{sign}#.2g}"


def point(estimate: Estimate | None, sign: str = "") -> str:
    return number(estimate.value, sign) if estimate else ""


def interval(estimate: Estimate | None, sign: str = "") -> str:
    if not estimate or estimate.low is None or estimate.high is None:
        return ""
    return f"[{number(estimate.low, sign)}, {number(estimate.high, sign)}]"


def beside(estimate: Estimate | None, difference: float | None, sign: str = "") -> str:
    """A difference or a deviation of estimates, without what is only the rounding of floats."""
    if estimate and difference is not None and abs(difference) < ROUNDING * abs(estimate.value):
        difference = 0.0
    return number(difference, sign)


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return f"<{SMALLEST_P}" if p_value < SMALLEST_P else f"{p_value:.3f}"


def percent(share: float) -> str:
    """Without needless decimals: 5%, 0.5%."""
    return f"{100 * share:.3g}%"


def settings_text(params: Params) -> str:
    texts = {name: f"{value:.4g}" if isinstance(value, float) else value for name, value in params.items()}
    return ", ".join(f"{name}={text}" for name, text in texts.items())


def tested_search_score(entry: Entry) -> float | None:
    """The search score that belongs beside the estimate: on a hold-out, of the search that it tested."""
    return entry.search_score if entry.tested_search_score is None else entry.tested_search_score


def remarks(result: Result) -> list[str]:
    """What is said under a result's table."""
    sentences = [winner_sentence(result), one_feature_sentence(result), blend_sentence(result)]
    if result.searches and any(entry.estimate for entry in result.entries):
        sentences.append("Search scores are optimistic: quote the estimate.")
    return [sentence for sentence in sentences if sentence]


def winner_sentence(result: Result) -> str:
    if result.winner is None:
        return "There is no winner."
    count = sum(entry.selection_score is not None for entry in result.entries)
    if result.entry(result.winner).kind != "blend":
        why = f"the best of {count} on {result.winner_chosen_on}"
    elif result.winner_chosen_on == "outer folds":
        why = "since no other is clearly better"
    else:
        why = "by default"
    sentence = f"* Winner: {result.winner}, {why}."
    if result.task == "function" or any(entry.estimate for entry in result.entries):
        return sentence
    return f"{sentence} Inner scores are optimistic. {NO_ESTIMATE}"


def one_feature_baseline(result: Result) -> Entry | None:
    """The baseline that picked one of the table's several features."""
    if all(len(entry.features) <= 1 for entry in result.entries):
        return None
    return next((entry for entry in result.baselines if len(entry.features) == 1), None)


def one_feature_sentence(result: Result) -> str:
    if (baseline := one_feature_baseline(result)) is None:
        return ""
    if baseline.name == result.winner:
        return f"One feature alone, {baseline.features[0]}, did better than the models that use more."
    return f"The best one feature ({baseline.name}) is {baseline.features[0]}."


def blend_sentence(result: Result) -> str:
    if not (result.blend and result.blend.members):
        return ""
    weights: dict[str, float] = defaultdict(float)
    for member in result.blend.members:
        weights[member.search] += member.weight
    total = sum(weights.values())
    shares = [f"{name} {weights[name] / total:.0%}" for name in sorted(weights, key=lambda n: -weights[n])]
    return f"Blend: {listing(shares)}."


def front_sentence(search: Entry) -> str:
    """Empty where the front has no estimates to judge its sizes by."""
    for each in search.front:
        if each.size == search.smallest_size:
            return f"* The smallest list that is not clearly worse than the best: {listing(each.features)}."
    return ""


def cutoff_sentence(result: Result) -> str:
    """Empty unless the winner tells two classes apart by a probability."""
    recipe = result.entry(result.winner).recipe if result.winner else None
    if not (recipe and recipe.class_weights and result.classes and result.positive is not None):
        return ""
    cutoff = 1 - recipe.class_weights[result.classes.index(result.positive)] / sum(recipe.class_weights)
    return (
        f"Fitted on all rows, {result.winner} predicts class {result.positive} "
        f"where its probability is above {number(cutoff)}."
    )


def classes_sentence(result: Result) -> str:
    if result.positive is not None:
        return f"Precision, recall and F1 are for class {result.positive}."
    if result.classes:
        return "AUC, precision, recall and F1 are means over the classes."
    if any("theils_u" in entry.metrics for entry in result.entries):
        return "Theil’s U below 1 beats repeating the last value."
    return ""


def pairing_sentence(comparison: Comparison) -> str:
    return (
        f"Differences are from {comparison.winner}, by a paired {comparison.test} that allows for shared "
        f"rows. Intervals and p-values are corrected for {counted(len(comparison.pairs), 'pair')}."
    )
