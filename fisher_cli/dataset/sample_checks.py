"""Validation that needs a sample of the rows: leaked predictions, ambiguous groups and weights."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.data.hashing import hash_levels, hash_numbers
from fisher_cli.data.number_format import NumberFormat
from fisher_cli.dataset.grouping import (
    are_plausible_strata,
    are_rows_clustered,
    has_nested_groups,
    infer_group,
)
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.io.identifier_names import normalize_name_words
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import quote_text
from fisher_cli.messages.text import Option, OptionList
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.names import to_variant_key
from fisher_cli.options import FoldOptions
from fisher_cli.sampling.sampling_units import estimate_unit_fractions
from fisher_cli.sampling.splitters import Groups, count_groups
from fisher_cli.schema.identifiers import are_nested_groups, is_measurement_name
from fisher_cli.schema.summary import get_edge_indices
from fisher_cli.schema.validation import ValidationIssue, raise_validation_errors
from fisher_cli.stats.arrays import Hashes, Indices

# Integer weights with this mean or more may come from a survey design.
_MIN_SURVEY_WEIGHT = 5
_PREDICTION_NAME_PATTERN = re.compile(
    r"\b(?:pred(?:ict(?:ed|ions?)?|s)?|fitted|y ?hat|[lq]da|classified)\d*\b"
)
# Class names that many unrelated columns also have as levels.
_GENERIC_CLASS_PATTERN = re.compile(
    r".?|[-+\d.]+|yes|no|true|false|(?:fe)?male|low|med(?:ium)?|high|good|bad|pos(?:itive)?"
    r"|neg(?:ative)?|present|absent|(?:ab)?normal|none|other|(?:dis)?agree|pass|fail"
)
_PROBE_ROW_COUNT = 200
_MAX_LABEL_ERROR_RATE = 0.03
_MAX_SIZE_RATIO = 5  # of the largest group to the mean; a measurement's values are less balanced
_MIN_KAPPA = 0.2
_MAX_PREDICTION_COLUMNS = 3


def check_sample(scanned_input: ScannedInput, options: FoldOptions) -> None:
    """Raise an error for a model's predictions as a feature, or for ambiguous groups or weights."""
    batch = scanned_input.sampled_rows
    if not len(batch):
        return
    issues = list(_find_prediction_leakage(scanned_input))
    if options.should_infer_group:
        issues += _find_ambiguous_group(scanned_input)
    raise_validation_errors(issues)
    if scanned_input.plan.weights is not None:
        check_weight_type(
            batch, scanned_input.encoder, scanned_input.classes, scanned_input.plan.weights
        )


def check_weight_type(
    batch: Batch, encoder: FeatureEncoder, classes: Sequence[str], column: str
) -> None:
    """Raise an error if the weights in `column` could be either counts or survey weights."""
    if batch.weight_type is not None or not len(batch):
        return
    mean_weight = float(batch.count_observations().mean())
    if mean_weight < _MIN_SURVEY_WEIGHT:
        return
    fractions = estimate_unit_fractions(batch.with_group_column(None), encoder, classes)
    if fractions and max(fractions.values()) < 2 / _MIN_SURVEY_WEIGHT:
        options = OptionList((Option("weight_type", "sampling"),))
        raise DataError(
            "ambiguous-weight-type",
            t"The weights in {quote_text(column)} are integers with a mean of {mean_weight:,.0f}, "
            t"but the rows are too varied for a table of counts. If each row does represent that "
            t"many independent observations, give {Option('weight_type', 'frequency')}.\n"
            t"For survey weights, add: {options}",
        )


def _find_prediction_leakage(scanned_input: ScannedInput) -> Iterator[ValidationIssue]:
    """Yield an issue for each feature whose values are classes, and agree with the label."""
    labels = scanned_input.sampled_rows.labels
    assert labels is not None
    for name, codes in _find_prediction_candidates(scanned_input).items():
        if name in scanned_input.request.explicit_columns or (codes < 0).mean() > 0.1:
            continue
        label_codes = labels.get_codes_for(scanned_input.classes)
        class_counts = np.bincount(label_codes, minlength=len(scanned_input.classes))
        agreement = float((codes == label_codes).mean())
        chance_agreement = float(class_counts[codes[codes >= 0]].sum()) / len(label_codes) ** 2
        if agreement > chance_agreement + _MIN_KAPPA * (1 - chance_agreement):
            yield ValidationIssue(
                code="prediction-leakage",
                column=name,
                subject=f"Column {quote_text(name)}",
                problem=(
                    t"has the classes as its values, and equals the label in {agreement:.0%} of "
                    t"the rows. If it holds an earlier model's predictions, it leaks the label. "
                    t"If not, name it in {Option('trust')}."
                ),
                options=(Option("exclude", name),),
            )


def _find_prediction_candidates(scanned_input: ScannedInput) -> dict[str, Indices]:
    """Return the features that may be predictions, as class indices with -1 for other values."""
    classes = scanned_input.classes
    encoder = scanned_input.encoder
    batch = scanned_input.sampled_rows
    class_keys = set(map(to_variant_key, classes))
    are_generic = all(map(_GENERIC_CLASS_PATTERN.fullmatch, class_keys))
    has_classes = [
        set(map(to_variant_key, column.dummies)) == class_keys for column in encoder.text_columns
    ]
    # If many columns have these levels, they are a scale that the label also uses.
    is_distinctive = not are_generic and sum(has_classes) <= _MAX_PREDICTION_COLUMNS
    candidates: dict[str, Indices] = {}
    for j, column in enumerate(encoder.text_columns):
        if _is_prediction_name(column.name) or (has_classes[j] and is_distinctive):
            text = batch.categoricals[j].normalize_levels(classes, ignore_case=True)
            candidates[column.name] = text.get_codes_for(classes)
    if are_generic and all(map(NumberFormat().is_plain_number, classes)):
        class_values = np.array([NumberFormat().parse_number(name) for name in classes])
        for j in get_edge_indices(len(encoder.numeric_names)):
            name = encoder.numeric_names[j]
            if _is_prediction_name(name):
                is_equal = batch.numbers[:, j, None] == class_values
                candidates[name] = np.where(is_equal.any(axis=1), is_equal.argmax(axis=1), -1)
    return candidates


def _find_ambiguous_group(scanned_input: ScannedInput) -> Iterator[ValidationIssue]:
    """Yield an issue for the first column that is nested in the classes, but may not be a group."""
    request = scanned_input.request
    groups_by_name = count_groups([scanned_input.sampled_rows], scanned_input.classes)
    group = infer_group(scanned_input, groups_by_name, duplicate_count=0)
    if group is not None and groups_by_name[group].are_mostly_nested:
        return
    for name, groups in groups_by_name.items():
        if scanned_input.roles.exclusion_reasons.get(name) == ExclusionReason.NESTED_LEVELS:
            yield _create_group_issue(name)
            return
        if (
            len(groups.hashes)
            and are_plausible_strata(scanned_input, groups)
            and name not in request.candidate_columns
            and has_nested_groups(scanned_input, name, groups)
        ):
            emit_warning(
                "ambiguous-group",
                t"Each value of {quote_text(name)} occurs in only one class, and its rows are "
                t"similar. If the values are sampling units, the rows are not independent: name "
                t"the column in {Option('group')}.",
            )
    for name, hashes, feature_index in _iter_coded_features(scanned_input):
        if name in request.explicit_columns:
            continue
        if _is_nested_feature(scanned_input, name, hashes, feature_index):
            yield _create_group_issue(name)
            return


def _iter_coded_features(scanned_input: ScannedInput) -> Iterator[tuple[str, Hashes, int | None]]:
    """Yield the name and hashes of each text or integer feature and, if numeric, its index."""
    batch = scanned_input.sampled_rows
    encoder = scanned_input.encoder
    for column, text in zip(encoder.text_columns, batch.categoricals, strict=True):
        if len(column.dummies) > 3:
            yield column.name, hash_levels(text), None
    extremes = scanned_input.summary.extremes
    plan_names = scanned_input.plan.encoder.numeric_names
    for j in get_edge_indices(len(plan_names)):
        name = plan_names[j]
        is_code = extremes.is_integer[j] and extremes.distinct_counts[j] > 3
        if is_code and name in scanned_input.roles.features and not is_measurement_name(name):
            feature_index = encoder.numeric_names.index(name)
            values = batch.numbers[:, feature_index]
            yield name, hash_numbers(values) * ~np.isnan(values), feature_index


def _is_nested_feature(
    scanned_input: ScannedInput, name: str, hashes: Hashes, feature_index: int | None
) -> bool:
    """Return whether equal `hashes` are groups of similar rows, with few mislabelled rows."""
    batch = scanned_input.sampled_rows
    assert batch.labels is not None
    hashed_batch = Batch(batch.numbers, (), batch.labels, identifiers={name: hashes})
    probe = hashed_batch.take(slice(_PROBE_ROW_COUNT))
    if not Groups.from_batch(
        probe, name, scanned_input.classes
    ).are_mostly_nested:  # the usual case
        return False
    group_codes = np.unique(hashes, return_inverse=True)[1]
    group_sizes = np.bincount(group_codes)
    class_count = len(batch.labels.levels)
    pair_codes = group_codes * class_count + batch.labels.codes
    pairs, pair_sizes = np.unique(pair_codes, return_counts=True)
    majority_sizes = np.zeros(len(group_sizes), np.intp)
    np.maximum.at(majority_sizes, pairs // class_count, pair_sizes)
    error_count = len(batch) - majority_sizes.sum()
    return bool(
        error_count <= _MAX_LABEL_ERROR_RATE * (len(batch) - len(group_sizes))
        and group_sizes.max() <= _MAX_SIZE_RATIO * group_sizes.mean()
        and are_nested_groups(majority_sizes.tolist(), [*batch.labels.counts.values()])
        and are_rows_clustered(scanned_input, hashes, feature_index)
    )


def _create_group_issue(name: str) -> ValidationIssue:
    return ValidationIssue(
        code="ambiguous-group",
        column=name,
        subject=f"Column {quote_text(name)}",
        problem=(
            t"has values that each occur in only one class. If they are sampling units, such as "
            t"animals or tanks, their rows are not independent. If the column is a real feature, "
            t"name it in {Option('trust')}. If it is a subclass, or the label was derived from it, "
            t"name it in {Option('exclude')}."
        ),
        options=(Option("group", name),),
    )


def _is_prediction_name(name: str) -> bool:
    return _PREDICTION_NAME_PATTERN.search(normalize_name_words(name)) is not None
