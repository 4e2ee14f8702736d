"""Serialising moments as JSON, and parsing them. `docs/formats.md` describes each key."""

import math
from collections import Counter
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from fisher_cli import limits
from fisher_cli.data.exclusion_reasons import ExclusionReason
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import pluralize, select_plural_form
from fisher_cli.messages.text import Command, Option, OptionList
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import TransformName
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.persistence import json_file
from fisher_cli.model.persistence.json_file import (
    MIN_POSITIVE,
    Count,
    DecimalSeparator,
    Shape,
    TextColumn,
    check_field,
)
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.names import sort_classes
from fisher_cli.stats.arrays import Matrix, Vector, to_python_counts
from fisher_cli.stats.discriminant import MAX_SMALL_SCATTER_FEATURES
from fisher_cli.stats.moments import Moments, WeightSums
from fisher_cli.stats.scatter import Scatter

FORMAT = "fisher-moments"
_MIN_NAME_COUNT = 5  # levels with one row, for a column to count as one of names

# The values of `left_out`. They are part of the format: all releases compare them when they merge
# files, so they must not change. Any other string is loaded and saved unchanged.
_SAVED_TEXT_BY_REASON: dict[str, str] = {
    ExclusionReason.UNNAMED: "no name",
    ExclusionReason.IDENTIFIER_NAME: "named as an identifier",
    ExclusionReason.DATES: "dates",
    ExclusionReason.ROW_COUNTER: "counts the rows",
    ExclusionReason.DISTINCT_TEXT: "mostly distinct text",
    ExclusionReason.NESTED_LEVELS: "each level lies in one class",
    ExclusionReason.JOIN_KEY: "the key of --join",
    ExclusionReason.INDEX: "the DataFrame's index",
    ExclusionReason.SPARSE_CONSTANT: "one value, and mostly missing",
    ExclusionReason.EMPTY: "empty",
    ExclusionReason.UNSELECTED: "not chosen",
}
_REASON_BY_SAVED_TEXT = {text: reason for reason, text in _SAVED_TEXT_BY_REASON.items()}


class RowsEntry(Struct):
    """The counts of read, skipped and imputed rows. The field names are JSON keys."""

    read: Count
    skipped: Count
    accepted: Count
    missing: dict[str, Count]
    classes: list[str]
    lost_by_class: dict[str, Count] = {}
    kept_by_class: dict[str, Count] = {}
    filled: Count | None = None


class MomentsFile(Struct, kw_only=True):
    """The schema of a moments file. The field names are JSON keys, in the order written."""

    format: str = FORMAT
    version: int = 2  # 3 with `units_per_row`, `column_na` or preprocessing, which 2 lacks
    label: str
    classes: tuple[str, ...]
    counts: Annotated[Vector, Shape("K", MIN_POSITIVE)]
    units_per_row: Annotated[Vector | None, Shape("K", MIN_POSITIVE, 1)] = None
    features: list[str]
    columns: list[str]
    text_columns: list[TextColumn]
    logs: dict[str, TransformName] | None = None
    preprocess: list[str] | None = None
    constant_columns: dict[str, float] | None = None
    squared_weights: Annotated[float, Meta(ge=0)]
    whole_weights: bool
    left_out: dict[str, str]
    na: tuple[str, ...]
    column_na: dict[str, tuple[str, ...]] | None = None
    decimal: DecimalSeparator
    thousands: str | None
    number_styles: dict[str, str]
    trust: tuple[str, ...]
    ignore_case: bool
    missing: Literal["fill"] | None = None
    rows: RowsEntry
    means: Annotated[Matrix, Shape("KP", -limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE)]
    class_scatters: Annotated[Matrix | None, Shape("KPP")] = None
    within_scatter: Annotated[Matrix | None, Shape("PP")] = None


def dump_moments(labelled_moments: LabelledMoments) -> bytes:
    """Return `labelled_moments` as JSON. Raise an error or warn if that would reveal rows."""
    if not labelled_moments.classes:
        raise DataError("no-rows", "There are no rows to compute the moments of.")
    _check_feature_count(labelled_moments)
    if singleton_classes := labelled_moments.singleton_classes:
        singular = "Class {} has one row here, so its mean is that row."
        plural = "Classes {} have one row each here, so their means are those rows."
        emit_warning("moments-reveal-rows", select_plural_form(singleton_classes, singular, plural))
    _check_rare_levels(labelled_moments)
    moments = labelled_moments.moments
    file = MomentsFile(
        label=labelled_moments.label,
        classes=labelled_moments.classes,
        counts=to_python_counts(moments.counts),
        squared_weights=moments.weight_sums.sum_of_squares,
        whole_weights=moments.weight_sums.is_integer,
        left_out={
            name: _SAVED_TEXT_BY_REASON.get(reason, reason)
            for name, reason in sorted(labelled_moments.exclusion_reasons.items())
        },
        na=labelled_moments.na,
        rows=_create_rows_entry(labelled_moments.skipped),
        means=moments.means,
        **json_file.serialize_shared_fields(
            labelled_moments.encoder, labelled_moments.saved_options
        ),
    )
    if labelled_moments.unit_fractions or file.column_na or labelled_moments.encoder.preprocessing:
        file.version = 3
    if labelled_moments.constant_values is not None:
        file.constant_columns = dict(sorted(labelled_moments.constant_values.items()))
    if fractions := labelled_moments.unit_fractions:
        file.units_per_row = np.array([min(fractions.get(name, 1), 1) for name in file.classes])
    if moments.by_class:
        file.class_scatters = np.array([scatter.to_matrix() for scatter in moments.scatters])
    else:
        file.within_scatter = moments.scatters[0].to_matrix()
    return json_file.dump_json(file)


def _create_rows_entry(skipped: SkippedRows) -> RowsEntry:
    return RowsEntry(
        read=skipped.read_count,
        skipped=skipped.skipped_count,
        accepted=skipped.accepted_count,
        missing=dict(sorted(skipped.missing_by_column.items())),
        classes=sorted(skipped.skipped_by_class),
        lost_by_class=dict(sorted(skipped.skipped_by_class.items())),
        kept_by_class=dict(sorted(skipped.kept_by_class.items())),
        filled=skipped.imputed_row_count or None,
    )


def _check_feature_count(labelled_moments: LabelledMoments) -> None:
    """Raise an error if `labelled_moments` has too many features to conceal its rows."""
    row_count = labelled_moments.skipped.used_count
    feature_count = labelled_moments.moments.n_features
    max_count = min(max(row_count, MAX_SMALL_SCATTER_FEATURES), limits.MAX_SQUARE_SCATTER_FEATURES)
    if feature_count > max_count:
        raise DataError(
            "moments-reveal-rows",
            t"The moments of {pluralize(row_count, 'row')} with {feature_count:,} features are no "
            t"more than the rows themselves, which a moments file never holds.\n"
            t"Give this CSV to {Command('fit')} directly, or combine more rows into one shard.",
        )


def _check_rare_levels(labelled_moments: LabelledMoments) -> None:
    """Raise an error for a column of names, and warn of other levels that reveal their row."""
    rare_level_counts = Counter(name for name, _ in labelled_moments.rare_levels)
    min_count = max(_MIN_NAME_COUNT, labelled_moments.skipped.used_count / 2)
    if names := [name for name, count in rare_level_counts.items() if count >= min_count]:
        subject = select_plural_form(names, "Column {} has", "Columns {} have")
        options = OptionList(tuple(Option("exclude", name) for name in names))
        raise DataError(
            "moments-reveal-rows",
            t"{subject} a different value in most rows, as names do, so a moments file would "
            t"reveal those rows. To accept that, give {Option('trust')}.\n"
            t"To continue, add: {options}",
        )
    if rare_level_counts:
        subject = select_plural_form(rare_level_counts, "Column {} has", "Columns {} have")
        emit_warning(
            "moments-reveal-rows",
            f"{subject} a level with only one row here, so this file reveals that row.",
        )


def parse_moments(data: bytes, source: str, by_class: bool | None) -> LabelledMoments:
    """Parse and validate `data`, a moments file of any version. Errors name `source`.

    `by_class` is passed to `LabelledMoments`. It does not change which scatters are loaded.
    """
    defaults = {"left_out": {}, "squared_weights": 0, "whole_weights": True}
    with json_file.translate_validation_errors(source):
        file = json_file.load_json(data, source, FORMAT, MomentsFile, defaults)
        if file.version == 1:
            _migrate_version_1(file)
        encoder, saved_options = json_file.deserialize_shared_fields(file)
        check_field("classes", file.classes and file.classes == sort_classes(file.classes))
        for column in encoder.text_columns:
            check_field("text_columns", column.dummies and column.dummies == column.levels)
        moments = _read_moments(file)
    rows = file.rows
    skipped = SkippedRows(
        read_count=rows.read,
        skipped_count=rows.skipped,
        missing_by_column=Counter(rows.missing),
        kept_by_class=Counter(rows.kept_by_class),
        skipped_by_class=Counter(rows.lost_by_class),
        accepted_count=rows.accepted,
        imputed_row_count=rows.filled or 0,
    )
    fractions = [] if file.units_per_row is None else file.units_per_row.tolist()
    return LabelledMoments(
        label=file.label,
        classes=file.classes,
        encoder=encoder,
        moments=moments,
        by_class=by_class,
        na=file.na,
        skipped=skipped,
        saved_options=saved_options,
        exclusion_reasons={
            name: _REASON_BY_SAVED_TEXT.get(text, text) for name, text in file.left_out.items()
        },
        constant_values=file.constant_columns,
        unit_fractions=dict(zip(file.classes, fractions, strict=False)),
    )


def _migrate_version_1(file: MomentsFile) -> None:
    """Upgrade `file`: version 1 counted weights as rows, and had no skipped counts by class."""
    file.squared_weights = float(file.counts.sum())
    file.rows.kept_by_class = dict(zip(file.classes, map(math.ceil, file.counts), strict=True))
    file.rows.lost_by_class = dict.fromkeys(file.rows.classes, 1)


def _read_moments(file: MomentsFile) -> Moments:
    by_class = file.class_scatters is not None
    matrices: Any = file.class_scatters if by_class else [file.within_scatter]
    is_valid = all(matrix is not None and (matrix.diagonal() >= 0).all() for matrix in matrices)
    check_field("class_scatters" if by_class else "within_scatter", is_valid)
    scatters = tuple(Scatter(len(file.features), matrix) for matrix in matrices)
    row_count = file.rows.read - file.rows.skipped
    weight_sums = WeightSums(row_count, file.squared_weights, file.whole_weights)
    return Moments(
        counts=file.counts,
        means=file.means,
        scatters=scatters,
        by_class=by_class,
        weight_sums=weight_sums,
    )
