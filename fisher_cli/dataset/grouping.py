"""Selecting the column that groups the rows into sampling units, such as a patient's number."""

from collections.abc import Mapping

import numpy as np

from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.data.group_patterns import extract_group, get_prefix_key
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.io.header import UNNAMED_INDEX
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names, quote_text
from fisher_cli.messages.text import Option, Text
from fisher_cli.options import FoldOptions
from fisher_cli.records import replace
from fisher_cli.sampling.splitters import Groups, StratifiedKFold, count_groups, stratify_batch
from fisher_cli.schema import identifiers
from fisher_cli.schema.labels import find_label
from fisher_cli.schema.sample import Sample
from fisher_cli.stats.arrays import Hashes
from fisher_cli.stats.clustering import are_groups_clustered

_MIN_GROUPS_PER_CLASS = 3
_MAX_GROUP_SIZE = 20


def resolve_group_column[Options: FoldOptions](
    options: Options, sample: Sample, label: str | None
) -> Options:
    """Return `options` with `group` set to the identifier that `group_pattern` matches."""
    pattern = options.group_pattern
    if pattern is None or options.group is not None:
        return options
    label_index = find_label(sample, label)
    names = [
        name
        for j, name in enumerate(sample.header.names)
        if j != label_index and _is_matching_identifier(sample, j, pattern)
    ]
    if len(names) != 1:
        matches = (
            f"the identifiers {format_names(names)}" if names else "no identifier in every row"
        )
        raise DataError(
            "ambiguous-group" if names else "group-pattern-mismatch",
            t"{Option('group_pattern', pattern)} matches {matches}. Name the column with "
            t"{Option('group')}.",
        )
    return replace(options, group=names[0])


def _is_matching_identifier(sample: Sample, column: int, pattern: str) -> bool:
    """Return whether `column` is an identifier, and `pattern` finds a group in all its values."""
    is_named = identifiers.is_group_candidate(sample.header.names[column], sample.header)
    if not (is_named or sample.infer_kind(column).can_identify_groups):
        return False
    values = sample.list_distinct_values(column)
    is_identifier = is_named or 2 * len(values) > sample.row_count
    return is_identifier and bool(values) and all(extract_group(pattern, text) for text in values)


def find_group_in_sample(scanned_input: ScannedInput, options: FoldOptions) -> str | None:
    """Return the key in `Batch.identifiers` of the explicit or inferred group, if any."""
    if not options.should_infer_group:
        return scanned_input.plan.group
    batch = scanned_input.sampled_rows
    groups_by_name = count_groups([batch], scanned_input.classes)
    group = infer_group(scanned_input, groups_by_name, duplicate_count=0)
    if group is None:
        return None
    splitter = stratify_batch(batch, scanned_input.encoder, scanned_input.classes, seed=0)
    duplicate_count = splitter.duplicate_count if isinstance(splitter, StratifiedKFold) else 0
    return infer_group(scanned_input, groups_by_name, duplicate_count) if duplicate_count else group


def infer_group(
    scanned_input: ScannedInput, groups_by_name: Mapping[str, Groups], duplicate_count: int
) -> str | None:
    """Return the coarsest identifier that has enough groups: a patient, and not their samples.

    Return None if there is none, or if it repeats too rarely for `duplicate_count` duplicate rows.
    """

    def get_preference(name: str) -> tuple[bool, bool, int, float, bool, str]:
        groups = groups_by_name[name]
        has_enough_groups = len(groups.hashes) >= identifiers.CARDINALITY_THRESHOLD
        return (
            has_enough_groups,
            groups.are_nested,
            0 if has_enough_groups else len(groups.hashes),
            float(groups.sizes.mean()),
            name in scanned_input.request.sample.header.names,
            name,
        )

    candidates = [
        name
        for name, groups in groups_by_name.items()
        if _is_group_column(scanned_input, name, groups)
    ]
    if not candidates:
        return None
    group = max(candidates, key=get_preference)
    # An identifier that rarely repeats prevents less leakage than grouping the duplicate rows.
    repeat_count = int(groups_by_name[group].sizes.sum()) - len(groups_by_name[group].hashes)
    if group == UNNAMED_INDEX and repeat_count <= duplicate_count:  # as after oversampling
        return None
    return None if 2 * repeat_count < duplicate_count else group


def describe_inferred_group(
    scanned_input: ScannedInput, group: str, is_shard: bool = False
) -> Text:
    """Return the warning that rows are grouped by the identifier `group`, which no option named.

    With `is_shard`, the wording is for a moments file, which has no folds.
    """
    evidence = f"Values of the identifier {quote_text(group)} repeat"
    for name in scanned_input.plan.prefix_identifiers:
        if group == get_prefix_key(name):
            evidence = f"Prefixes of the identifier {quote_text(name)} repeat"
    conclusion = f"{evidence}, so each group of rows that share one is a sampling unit"
    no_group = Option("no_group", True)
    if is_shard:
        return t"{conclusion}. To count every row, fit these moments with {no_group}."
    return (
        t"{conclusion} and stays in one fold. To choose otherwise, give {Option('group')} or "
        t"{no_group}."
    )


def are_rows_clustered(
    scanned_input: ScannedInput, hashes: Hashes, feature_index: int | None = None
) -> bool:
    """Return whether the sampled rows that have equal `hashes` have similar features.

    `feature_index` is the index of the numeric feature that was hashed, if any.
    """
    batch = scanned_input.sampled_rows
    assert batch.labels is not None
    rows = np.flatnonzero(hashes)
    x = batch.numbers[rows]
    feature_values = None
    if feature_index is not None:  # a measurement that is correlated with the others is no group
        feature_values = x[:, feature_index]
        x = np.delete(x, feature_index, axis=1)
    group_codes = np.unique(hashes[rows], return_inverse=True)[1]
    class_codes = batch.labels.codes[rows]
    return bool(x.size) and are_groups_clustered(x, class_codes, group_codes, feature_values)


def _is_group_column(scanned_input: ScannedInput, name: str, groups: Groups) -> bool:
    """Return whether the `groups` of the identifier `name` are sampling units."""
    group_count = len(groups.hashes)
    row_count = int(groups.sizes.sum())
    is_nested = groups.are_nested
    reason = scanned_input.roles.exclusion_reasons.get(name)
    if name in scanned_input.roles.features or reason == ExclusionReason.DATES:
        return False
    # A column with one group for each class is equivalent to the label.
    is_label_alias = is_nested and group_count <= len(scanned_input.classes)
    if group_count == row_count or group_count < 2 or is_label_alias:
        return False
    header = scanned_input.request.sample.header
    if identifiers.get_key_exclusion_reason(name, header):
        return True
    if identifiers.is_sampling_unit_column(name, group_count, is_nested):
        return True
    if name in header.index_names or name in map(
        get_prefix_key, scanned_input.plan.prefix_identifiers
    ):
        return (
            groups.are_mostly_nested
            and group_count > len(scanned_input.classes)
            and are_rows_clustered(scanned_input, scanned_input.sampled_rows.identifiers[name])
        )
    if is_nested and group_count <= identifiers.HIGH_CARDINALITY_THRESHOLD:
        has_groups = has_nested_groups(scanned_input, name, groups)
        return has_groups and not are_plausible_strata(scanned_input, groups)
    if name in scanned_input.dropped_numbers:
        return is_nested
    # Free text is mostly distinct too, but has a few frequent values, such as "none".
    if not is_nested and 10 * groups.sizes.max() > row_count:
        return False
    return bool(identifiers.get_text_exclusion_reason(name, group_count, row_count, is_nested))


def has_nested_groups(scanned_input: ScannedInput, name: str, groups: Groups) -> bool:
    """Return whether the identifier `name` has several `groups` of similar rows in each class."""
    class_counts = list(scanned_input.sample.row_counts.values())
    sizes = groups.sizes * sum(class_counts) / groups.sizes.sum()
    is_nested = groups.are_nested and identifiers.are_nested_groups(sizes.tolist(), class_counts)
    return is_nested and are_rows_clustered(
        scanned_input, scanned_input.sampled_rows.identifiers[name]
    )


def are_plausible_strata(scanned_input: ScannedInput, groups: Groups) -> bool:
    """Return whether nested `groups` could be fixed subclasses, and not sampling units."""
    has_few_groups = len(groups.hashes) < _MIN_GROUPS_PER_CLASS * len(scanned_input.classes)
    return has_few_groups or float(groups.sizes.mean()) > _MAX_GROUP_SIZE
