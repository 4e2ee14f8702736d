"""The selection frequencies of the features, as a table and as a report's headline."""

from fisher_cli.evaluation.results import FeatureStability, Stability
from fisher_cli.messages.formatting import format_names, pluralize
from fisher_cli.messages.quantities import (
    to_p_value,
    to_percent,
)
from fisher_cli.reporting.page import Cell, Heading, Note, Page, TextTable

_MAX_HEADLINE_NAMES = 10
_FEATURE_NAME_WIDTH = 40
# Besides the model's own features, the table lists those that were selected this often.
_MIN_LISTED_FREQUENCY = 0.3


def describe_stable_features(stability: Stability) -> str:
    """Return a sentence that names the stable features, or says that none is stable."""
    selected_count = sum(feature.is_selected for feature in stability.features)
    selected = f"{pluralize(selected_count, 'feature')} selected from {stability.candidate_count:,}"
    if not (names := stability.stable_names):
        return f"Of the {selected}, none is stable: these rows do not establish any of them."
    count = "1 is" if len(names) == 1 else f"{len(names):,} are"
    listed = format_names(names, _MAX_HEADLINE_NAMES)
    return f"Of the {selected}, {count} stable in resampling: {listed}."


def describe_stability_method(stability: Stability) -> str:
    """Return the definitions of a feature's selection frequency and of a stable feature."""
    return (
        f"The selection was repeated in {stability.half_sample_count} random halves of the "
        f"sampling units, from {pluralize(stability.row_count, 'row')}. A stable feature is in the "
        f"model of all rows, is selected in at least {stability.min_frequency:.0%} of the halves, "
        f"and is significant at {stability.max_q:g} after correction for all "
        f"{stability.candidate_count:,} candidates, by the F test and by permutation."
    )


def build_stability_page(stability: Stability, max_rows: int) -> Page:
    """Return the conclusion, and a table of up to `max_rows` features, the most frequent first."""
    features = [
        feature
        for feature in stability.features
        if feature.is_selected or feature.frequency >= _MIN_LISTED_FREQUENCY
    ]
    rows: list[list[Cell]] = [
        [
            feature.feature,
            _describe_status(feature, stability),
            to_percent(feature.frequency, 0),
            to_p_value(feature.q),
        ]
        for feature in features[:max_rows]
    ]
    title = "Stability of the selected features"
    if len(rows) < len(features):
        title += f" (the first {len(rows)}; the JSON has all)"
    conclusion = describe_stable_features(stability)
    return [
        Heading(title),
        conclusion if stability.stable_names else Note(conclusion),
        TextTable(
            ["feature", "status", "frequency", "q (BH)"],
            rows,
            text_column_count=2,
            name="Stability",
            terminal_name_width=_FEATURE_NAME_WIDTH,
        ),
        describe_stability_method(stability),
    ]


def _describe_status(feature: FeatureStability, stability: Stability) -> str:
    if feature.is_stable:
        return "stable"
    if not feature.is_selected:
        return "not in model"
    return "unstable" if feature.frequency < stability.min_frequency else "not significant"
