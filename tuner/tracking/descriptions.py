"""The words at the top of a run's page, in Markdown."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tuner.results import Entry, Estimate, Header, Result
from tuner.tracking.contents import is_chosen_on_estimates
from tuner.tracking.runs import REPORT_FILE
from tuner.tracking.views import link_to, link_to_run

BEGINS, ENDS = "<!-- bank-tuner rewrites this part -->", "<!-- and keeps what follows -->"
FORMAT_1_DESCRIPTION = r"\[Show this search's trials\].*?is optimistic\."
OWN_PART = re.compile(f"{BEGINS}.*?{ENDS}|{FORMAT_1_DESCRIPTION}", re.DOTALL)
MOST_ITEMS = 20  # a tag holds 5,000 characters


class Links(NamedTuple):
    experiment_id: str
    run_ids: Mapping[str, str]  # by entry
    every_version: str  # a view's key
    has_report: bool
    trials_view: str | None = None
    chosen_trial: str | None = None  # its run's id

    def to_run(self, name: str, text: str | None = None, artifact: str | None = None) -> str:
        text = text or _plain(name)
        if name not in self.run_ids:
            return text
        return f"[{text}]({link_to_run(self.experiment_id, self.run_ids[name], artifact)})"

    def to_view(self, text: str, key: str) -> str:
        return f"[{text}]({link_to(key, self.experiment_id)})"


def describe(name: str, header: Header, result: Result | None, links: Links) -> str:
    """Links come first: the UI fades a description out after three lines."""
    shortcuts = [links.to_view("Show this search's trials", links.trials_view)] if links.trials_view else []
    if links.chosen_trial:  # among trials that tie, the table does not put it first
        shortcuts.append(f"[Open the chosen trial]({link_to_run(links.experiment_id, links.chosen_trial)})")
    shortcuts.append(links.to_view("Show every version", links.every_version))
    paragraphs = ["**The data is simulated.**"] if header.simulated else []
    if result and result.winner and result.task != "function":
        entry = result.entry(name)
        paragraphs += [_standing(entry, result, links), *_details(entry, links)]
        if links.has_report:
            shortcuts.insert(0, links.to_run(result.winner, "Open the report", REPORT_FILE))
        else:
            paragraphs.append("`tuner report` or `tuner ui` draws the report and links it here.")
    return "\n\n".join([" · ".join(shortcuts), *paragraphs])


def with_own_part(description: str, own: str) -> str:
    """What users wrote around it stays."""
    marked = f"{BEGINS}\n\n{own}\n\n{ENDS}"
    rewritten, found = OWN_PART.subn(lambda _: marked, description, count=1)
    return rewritten if found else f"{marked}\n\n{description}".strip()


def _standing(entry: Entry, result: Result, links: Links) -> str:
    winner = "**This is the winner**"
    if result.winner and entry.name != result.winner:
        winner = f"The winner is {links.to_run(result.winner)}"
    sentences = [f"{winner}, chosen on {_plain(result.winner_chosen_on)}."]
    if result.blend:
        sentences.append("The blend wins unless another run is clearly better.")
    if entry.estimate:
        sentences.append(f"This run's {_plain(result.metric)} on held-out rows is {_shown(entry.estimate)}.")
        if not is_chosen_on_estimates(result):
            sentences.append("Those rows chose nothing, so another run may score better on them.")
    elif entry.selection_score is not None:
        sentences.append("Without outer folds there is no estimate, and `selection_score` is optimistic.")
    return " ".join(sentences)


def _details(entry: Entry, links: Links) -> list[str]:
    paragraphs = []
    if entry.kind == "search" and not entry.error:
        paragraphs.append(
            "The trial marked `chosen` has the lowest `loss`; in a tie, fewer features win, then the "
            "earlier trial. Other trials may have a better `score`: a guided search's loss is a smooth "
            "error plus penalties, which chance sways less. `search_score` is the chosen trial's score, "
            "and is optimistic."
        )
    if members := [f"{links.to_run(member.search)}, weight {member.weight:.3g}" for member in entry.members]:
        paragraphs += ["Its members are:", _list(members)]
    if sizes := [f"{point.size}: {_shown(point.estimate)}" for point in entry.front if point.estimate]:
        paragraphs += ["The estimate by the number of features is:", _list(sizes)]
    return paragraphs


def _list(items: list[str]) -> str:
    rest = [f"and {len(items) - MOST_ITEMS} more"] if len(items) > MOST_ITEMS else []
    return "\n".join(f"- {item}" for item in items[:MOST_ITEMS] + rest)


def _shown(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:.4g}"
    return f"{estimate.value:.4g} (95% interval {estimate.low:.4g} to {estimate.high:.4g})"


def _plain(text: str) -> str:
    """A user's text, in which nothing reads as Markdown or HTML."""
    return re.sub(r"[^\w .,+-]|_", lambda found: f"&#{ord(found[0])};", text)
