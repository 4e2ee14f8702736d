"""The scored rows that have the fewest columns, and the accuracy to expect of them."""

from collections.abc import Mapping

import numpy as np

from fisher_cli.data.locations import Location
from fisher_cli.messages.formatting import format_list, format_names, quote_text
from fisher_cli.messages.text import Command, Option, Placeholder
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.records import Record, field
lazy from fisher_cli.model.fitted import FittedModel
lazy from fisher_cli.stats.expected_accuracy import estimate_recalls

MAX_SPARSE_ROWS = 3
_IMBALANCE_RATIO = 0.67  # of the smallest class to the largest, below which accuracy can mislead
_EVALUATE_COMMAND = Command("evaluate", (Option("columns", Placeholder("COLUMNS")),))


class SparseRows(Record):
    """By the indices of its observed columns, the first row of each of the sparsest patterns."""

    locations: Mapping[tuple[int, ...], Location] = field(default_factory=dict)

    def __add__(self, other: SparseRows) -> SparseRows:
        patterns = sorted({**self.locations, **other.locations}, key=len)[:MAX_SPARSE_ROWS]
        locations = {**other.locations, **self.locations}
        return SparseRows({pattern: locations[pattern] for pattern in patterns})

    def emit_warnings(self, model: FittedModel) -> None:
        """Warn of each row, with the accuracy that `model` has from just its columns."""
        if not self.locations:
            return
        names = model.encoder.column_names
        full_accuracy = _describe_accuracy(model, set(names))
        for pattern, location in self.locations.items():
            observed_names = [names[index] for index in pattern]
            columns = f"only {format_names(observed_names, 5)}"
            if 2 * len(pattern) > len(names):
                missing_names = [name for j, name in enumerate(names) if j not in pattern]
                columns = f"not {format_names(missing_names, 5)}"
            expectation = (
                t"This model cannot estimate the accuracy from just those; see {_EVALUATE_COMMAND}."
            )
            if accuracy := _describe_accuracy(model, set(observed_names)):
                comparison = f", against {full_accuracy} from all" if full_accuracy else ""
                expectation = (
                    t"From just those, expect an accuracy of about {accuracy}{comparison}."
                )
            emit_warning(
                "sparse-rows",
                t"{location} has {len(pattern):,} of the {len(names):,} columns ({columns}). "
                t"{expectation}",
            )


def _describe_accuracy(model: FittedModel, observed_names: set[str]) -> str | None:
    """Return the accuracy from these columns, or None if an estimate would be biased."""
    classifier = model.classifier
    diagnostics = model.diagnostics
    is_overfitted = diagnostics.selection is not None and diagnostics.has_too_few_rows
    if diagnostics.within_scatter is None or not classifier.is_linear or is_overfitted:
        return None
    is_observed = np.array([name in observed_names for name in model.encoder.feature_columns])
    if diagnostics.is_separating[is_observed].any() or not is_observed.any():
        return None
    unit_counts = diagnostics.get_unit_counts(classifier)
    recalls = estimate_recalls(model.imputer, unit_counts, np.flatnonzero(is_observed))
    if recalls is None:
        return None
    counts = classifier.counts
    text = f"{recalls @ counts / counts.sum():.0%}"
    if classifier.costs is not None or classifier.cutoff:  # such a rule does not aim at accuracy
        pairs = zip(model.classes, recalls, strict=True)
        parts = [f"{recall:.0%} of {quote_text(name)}" for name, recall in pairs]
        return f"{text} (recall {format_list(parts)})"
    is_imbalanced = counts.min() < _IMBALANCE_RATIO * counts.max()
    return f"{text} (balanced accuracy {recalls.mean():.0%})" if is_imbalanced else text
