"""The candidates of a hyperparameter search, with their held-out scores."""

from fisher_cli.messages.quantities import (
    to_fixed,
    to_percent,
)
from fisher_cli.messages.text import Command, Text
from fisher_cli.model.fitted import FittedModel
from fisher_cli.model.search_result import Candidate, SearchResult, to_loss
from fisher_cli.reporting.page import Cell, Page, TextTable

PLAIN_LINEAR_NAME = "plain linear"
_MAX_LISTED_CANDIDATES = 12


def build_candidates_page(model: FittedModel) -> Page:
    """Return a table of the search's candidates and a note on the choice, if there was one."""
    search = model.search_result
    if search is None or len(search.candidates) < 2:
        return []
    metric_name = search.metric.replace("_", " ")
    is_error_rate = search.metric == "cost" and model.classifier.costs is None
    if is_error_rate:
        is_weighted = not model.classifier.has_proportional_priors
        metric_name = "error, prior-weighted" if is_weighted else "error"
    is_proportion = is_error_rate or "accuracy" in search.metric
    chosen = search.candidates[search.chosen_index]
    rows: list[list[Cell]] = [
        [
            "→" if candidate is chosen else "",
            title,
            candidate.flags or "(no flag)",
            to_percent(candidate.score) if is_proportion else to_fixed(candidate.score, 4),
        ]
        for title, candidate in _select_candidates(search)
    ]
    header = ["", "Candidates", "flags", f"held-out {metric_name}"]
    return [
        TextTable(header, rows, text_column_count=3, name="Candidates"),
        _describe_choice(search),
    ]


def _select_candidates(search: SearchResult) -> list[tuple[str, Candidate]]:
    """Return each candidate with its row title or, if there are many, the best of each family."""
    chosen = search.candidates[search.chosen_index]
    families: dict[str, list[Candidate]] = {}
    for candidate in search.candidates:
        families.setdefault(candidate.family, []).append(candidate)

    def get_sort_key(candidate: Candidate) -> tuple[bool, float]:
        return candidate is not chosen, to_loss(candidate.score, search.metric)

    selected = []
    for family, members in families.items():
        if len(search.candidates) > _MAX_LISTED_CANDIDATES and len(members) > 1:
            selected.append((f"{family}, best of {len(members)}", min(members, key=get_sort_key)))
        else:
            selected += [(family, member) for member in members]
    return selected


def _describe_choice(search: SearchResult) -> Text:
    losses = [to_loss(candidate.score, search.metric) for candidate in search.candidates]
    preference = ""
    if min(losses) < losses[search.chosen_index] - 1e-12:
        preference = "The simplest model is kept unless another is better beyond sampling error. "
    remedy = f"replace the search with {search.flags}" if search.flags else "omit the search"
    return (
        t"{preference}To fit this model directly, {remedy}. The selected score is optimistically "
        t"biased; {Command('evaluate')} repeats the search in each fold."
    )
