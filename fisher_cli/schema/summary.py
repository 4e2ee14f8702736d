"""A mergeable summary of every column, whose size does not grow with the number of rows."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fisher_cli.data.batch import Categorical
from fisher_cli.data.number_format import is_measurement
from fisher_cli.model.labelled_moments import check_class_count
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.records import Record, replace
from fisher_cli.schema.class_ranges import ClassRanges
from fisher_cli.schema.extremes import Extremes
from fisher_cli.schema.identifiers import (
    CARDINALITY_THRESHOLD,
    NUMERIC_DATE_RANGES,
    NumericProfile,
    are_nested_groups,
    has_identifier_cardinality,
)
from fisher_cli.schema.kinds import ColumnContents
from fisher_cli.schema.numbers import NumberFormatSummary
from fisher_cli.schema.plan import BlockReader, FirstMissingValues, ParsedBlock, read_text
from fisher_cli.schema.row_counters import RowCounters
from fisher_cli.schema.text_summary import TextSummary
from fisher_cli.stats.arrays import Indices, Mask, Vector

_EDGE_COLUMN_COUNT = 50
_PROBED_MISSING_ROWS = 20


def get_edge_indices(column_count: int) -> list[int]:
    """Return the indices of the first and last columns, where a wide table has its metadata.

    A search for labels or identifiers is limited to these, since it is too slow for every column.
    """
    indices = range(column_count)
    return sorted({*indices[:_EDGE_COLUMN_COUNT], *indices[-_EDGE_COLUMN_COUNT:]})


class ColumnSummary(Record):
    """Numeric columns are keyed by their index in `plan.numeric_names`, and text by name."""

    label: str
    skipped: SkippedRows
    extremes: Extremes
    row_counters: RowCounters
    ranges: ClassRanges
    number_formats: NumberFormatSummary
    texts: Mapping[str, TextSummary]  # the label, the text features and the auxiliary columns
    first_missing_values: FirstMissingValues
    has_na_numbers: bool  # whether a missing number is written `NA`

    @classmethod
    def from_block(
        cls,
        parsed: ParsedBlock,
        reader: BlockReader,
        ignored_columns: Collection[str],
        previous: ColumnSummary | None,
    ) -> Self:
        """Summarise `parsed`, which `reader` read without the auxiliary `ignored_columns`.

        Checks that the `previous` blocks have already decided are skipped.
        """
        plan = reader.plan
        cells = parsed.cells
        batch = parsed.rows.batch
        x = parsed.numbers
        labels = batch.labels
        assert labels is not None and plan.label is not None

        def locate_rows(rows: Indices) -> NDArray[Any]:
            return np.fromiter(cells.get_locations(rows), object)

        extremes = Extremes.from_rows(
            x, cells.get_column_ranges(x), cells.has_only_integers, locate_rows
        )
        features = batch.numbers
        if previous is None:
            counter_indices = np.array(get_edge_indices(x.shape[1]), np.intp)
        else:
            counter_indices = np.fromiter(previous.row_counters.columns, np.intp)
            if not len(previous.ranges.columns):
                features = features[:0, :0]
        # In a column without any point, every value of 100 or more is written ungrouped.
        has_three_digits = (abs(extremes.bounds) >= 100).any(axis=0)
        is_ungrouped = has_three_digits & ~cells.may_have_decimal_points(reader.numeric_indices)
        is_ungrouped |= parsed.number_formats.has_ungrouped_integers

        text_names = (column.name for column in plan.encoder.text_columns)
        categoricals = dict(zip(text_names, batch.categoricals, strict=True))
        for name, j in reader.auxiliary_indices.items():
            if name not in ignored_columns:
                categoricals[name] = read_text(cells, j)
        for j in plan.sampling_unit_indices:
            if extremes.distinct_counts[j] <= CARDINALITY_THRESHOLD:
                categoricals[plan.numeric_names[j]] = _to_categorical(x[:, j])
        texts = {
            name: TextSummary.from_categorical(text, cells, labels)
            for name, text in categoricals.items()
        }
        check_class_count(plan.label, len(labels.counts))
        had_na_numbers = previous is not None and previous.has_na_numbers
        return cls(
            label=plan.label,
            skipped=parsed.rows.skipped,
            extremes=extremes,
            row_counters=RowCounters.from_rows(x, counter_indices, extremes),
            ranges=ClassRanges.from_rows(features, labels.codes[: len(features)], labels.levels),
            number_formats=replace(parsed.number_formats, has_ungrouped_integers=is_ungrouped),
            texts=texts | {plan.label: TextSummary.from_categorical(labels, cells)},
            first_missing_values=parsed.first_missing_values,
            has_na_numbers=had_na_numbers or _has_na_numbers(parsed, reader),
        )

    def __add__(self, other: ColumnSummary) -> ColumnSummary:
        texts = {**other.texts, **self.texts}
        texts |= {name: texts[name] + other.texts[name] for name in self.texts.keys() & other.texts}
        labels = texts[self.label]
        check_class_count(self.label, len(labels.counts) + labels.omitted_numeric_count)
        return ColumnSummary(
            label=self.label,
            skipped=self.skipped + other.skipped,
            extremes=self.extremes + other.extremes,
            row_counters=self.row_counters + other.row_counters,
            ranges=self.ranges + other.ranges,
            number_formats=self.number_formats + other.number_formats,
            texts=texts,
            first_missing_values={**other.first_missing_values, **self.first_missing_values},
            has_na_numbers=self.has_na_numbers or other.has_na_numbers,
        )

    def find_continuous_columns(self) -> Mask:
        """Return the columns of plain fractions too small to be dates, which are features."""
        is_below_dates = self.extremes.bounds[0] < NUMERIC_DATE_RANGES[0][0]
        is_continuous: Mask = ~self.extremes.is_integer & is_below_dates
        is_continuous[list(self.number_formats.irregular_columns)] = False
        return is_continuous

    def get_numeric_contents(self, column: int) -> ColumnContents:
        """Return the counts of the valid and invalid values of the numeric `column`.

        Values with a unit of measurement are words, as in a column that is read as text. The first
        with each unit stands for them all.
        """
        irregular = self.number_formats.irregular_columns.get(column)
        invalid_values = irregular.invalid_values if irregular else TextSummary()
        measurement_counts = {
            text: count
            for count, (_, text) in (irregular.unit_symbols.values() if irregular else ())
            if is_measurement(text)
        }
        plain_count = int(self.extremes.counts[column]) - sum(measurement_counts.values())
        distinct_count = int(self.extremes.distinct_counts[column]) - len(measurement_counts)
        return ColumnContents(
            non_numeric_counts={**invalid_values.counts, **measurement_counts},
            numeric_count=max(plain_count, 0) + invalid_values.omitted_numeric_count,
            distinct_numeric_count=max(distinct_count, 0),
            is_integer=bool(self.extremes.is_integer[column]),
            is_saturated=invalid_values.is_saturated,
        )

    def is_nested(self, name: str) -> bool:
        """Return whether there are several classes, and each level of `name` occurs in only one."""
        text = self.texts.get(name)
        has_multiple_classes = len(self.texts[self.label].counts) > 1
        return has_multiple_classes and text is not None and text.class_by_level is not None

    def has_nested_groups(self, name: str) -> bool:
        """Return whether the column `name` has several levels in each class, and none in two."""
        return self.is_nested(name) and are_nested_groups(
            list(self.texts[name].counts.values()), list(self.texts[self.label].counts.values())
        )

    def get_numeric_profile(self, column: int, name: str) -> NumericProfile:
        """Return the profile of the numeric column with the index `column` and this `name`."""
        distinct_count = int(self.extremes.distinct_counts[column])
        minimum, maximum = self.extremes.bounds[:, column].tolist()
        return NumericProfile(
            is_integer=bool(self.extremes.is_integer[column]),
            has_high_cardinality=has_identifier_cardinality(distinct_count, self.is_nested(name)),
            is_mostly_distinct=self.row_counters.is_mostly_distinct(column),
            is_row_counter=self.row_counters.is_row_counter(column),
            minimum=minimum,
            maximum=maximum,
        )


def _has_na_numbers(parsed: ParsedBlock, reader: BlockReader) -> bool:
    """Return whether one of the first rows with a missing number writes it as `NA`."""
    cells = parsed.cells
    if not (reader.text_indices and cells.get_column_ranges(parsed.numbers).has_missing_values):
        return False
    is_missing = np.isnan(parsed.numbers)
    for row in np.flatnonzero(is_missing.any(axis=1))[:_PROBED_MISSING_ROWS].tolist():
        fields = cells.get_row(row)
        if any(fields[j] == "NA" for j in reader.numeric_indices[is_missing[row]].tolist()):
            return True
    return False


def _to_categorical(values: Vector) -> Categorical:
    levels, codes = np.unique(values, return_inverse=True)
    return Categorical(np.where(np.isnan(values), -1, codes), tuple(map(str, levels.tolist())))
