"""Columns of codes with value labels and missing codes, as SPSS, Stata and R's haven store them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, override

import numpy as np
import pandas as pd

from fisher_cli.cell_text import format_cell_value
from fisher_cli.data.batch import Categorical
from fisher_cli.io.column import Column, TextColumn
from fisher_cli.io.dataframe import DataFrameTable, SeriesColumn
from fisher_cli.io.schema import ColumnSchema, ColumnType
from fisher_cli.names import normalize_label, normalize_text, to_casefold_key
from fisher_cli.options import ReadOptions
from fisher_cli.stats.arrays import Indices, Matrix

_MAX_NOMINAL_CODES = 10  # of a nominal column in which most values have no label
_MIN_SCALE_CODES = 4  # with fewer, a scale needs labels that show an order
_ORDERED_LABEL_PATTERN = re.compile(
    r"\d|\b(?:low|high|never|always|rarely|sometimes|often|(?:dis)?agree|poor|good|mild|severe"
    r"|small|large|less|more|worse|better)\b",
    re.IGNORECASE,
)
_MISSING_PHRASE = (
    r"(?:don.?t know|do not know|not known|unknown|refus(?:ed|al)(?: to answer)?"
    r"|missing(?: data| value)?|no (?:answer|response|data)|inapplicable"
    r"|not (?:applicable|answered|asked|ascertained|available|measured|stated|sure))"
)
_MISSING_LABEL_PATTERN = re.compile(
    rf"\W*{_MISSING_PHRASE}(?:(?:\W+| or ){_MISSING_PHRASE})*\W*", re.IGNORECASE
)
# These may be real values too, such as countries.
_MISSING_ABBREVIATION_PATTERN = re.compile(
    r"(?:n/?a|dk|iap|rf)(?:\W+(?:n/?a|dk|iap|rf))*", re.IGNORECASE
)
_SENTINEL_CODE_PATTERN = re.compile(r"-?(?:9+[5-8]?|8{2,}|7{2,})")


def infer_code_schema(
    values: pd.Series,
    labels: Mapping[Any, str],
    missing_ranges: Sequence[tuple[Any, Any]],
    options: ReadOptions,
    measure: str = "unknown",
) -> ColumnSchema:
    """Return the schema of a column of stored codes.

    Parameters
    ----------
    values : the codes, in a series that has the name of the column.
    labels : the value label of each code.
    missing_ranges : the inclusive ranges of the codes that are declared missing.
    options : its `known_levels` override the inferred type.
    measure : SPSS's level of measurement.
    """
    codes = {format_cell_value(value): value for value in values.dropna().unique() if value != ""}
    missing_codes = frozenset(
        code
        for code, value in codes.items()
        if any(low <= value <= high for low, high in missing_ranges)
    )
    valid_codes = {code: value for code, value in codes.items() if code not in missing_codes}
    declared_labels = {
        format_cell_value(code): text
        for code, label in labels.items()
        if (text := normalize_text(label))
    }
    observed_labels = [declared_labels[code] for code in valid_codes if code in declared_labels]
    sentinel_codes: tuple[str, ...] = ()
    if values.dtype.kind in "fiu":
        column_type = _choose_type(observed_labels, len(valid_codes), measure)
        sentinel_codes = _find_sentinel_codes(valid_codes, declared_labels)
    else:
        column_type = "category" if observed_labels else "text"
    schema = ColumnSchema(
        type=column_type,
        value_labels=_make_labels_distinct(declared_labels, codes),
        missing_codes=missing_codes,
        sentinel_codes=sentinel_codes,
        is_fully_labelled=bool(observed_labels) and len(observed_labels) == len(valid_codes),
    )
    if declared_labels:
        for name, levels in options.known_levels.items():
            if to_casefold_key(name) == to_casefold_key(str(values.name)):
                schema = _match_model(schema, declared_labels, levels)
    return schema


def _choose_type(labels: Sequence[str], code_count: int, measure: str) -> ColumnType:
    """Return the type of a column with `code_count` distinct codes, of which some have `labels`."""
    if all(map(_MISSING_LABEL_PATTERN.fullmatch, labels)):
        return "number"
    if measure == "nominal":
        is_category = code_count <= max(_MAX_NOMINAL_CODES, 2 * len(labels))
    else:
        is_category = len(labels) == code_count
    if is_category and measure == "scale":
        # SPSS declares every new numeric column a scale, so that alone is weak evidence.
        has_duplicate_labels = len(set(labels)) < len(labels)
        is_ordered = has_duplicate_labels or any(map(_ORDERED_LABEL_PATTERN.search, labels))
        is_category = code_count < _MIN_SCALE_CODES and not (is_ordered and code_count > 2)
    return "category" if is_category else "number"


def _make_labels_distinct(labels: Mapping[str, str], codes: Collection[str]) -> dict[str, str]:
    """Append its code to each of `labels` that is a duplicate, or equals an unlabelled code."""
    counts = Counter([*labels.values(), *(code for code in codes if code not in labels)])
    return {
        code: label if counts[label] == 1 else f"{label} ({code})" for code, label in labels.items()
    }


def _find_sentinel_codes(values: Mapping[str, float], labels: Mapping[str, str]) -> tuple[str, ...]:
    """Return the labelled codes of `values` that probably denote a missing value."""
    labelled = {code: labels[code] for code in values if code in labels}
    sentinels = {
        code for code, label in labelled.items() if _MISSING_LABEL_PATTERN.fullmatch(label)
    }
    candidates = {
        code for code, label in labelled.items() if _may_be_sentinel(code, values[code], label)
    }
    if ordinary := [code for code in values if code not in candidates and code not in sentinels]:
        low = min(values[code] for code in ordinary)
        high = max(values[code] for code in ordinary)
        # The end of a rating scale is adjacent to its other values, of which some have labels too.
        step = 0 if labelled.keys().isdisjoint(ordinary) else 1
        sentinels |= {code for code in candidates if values[code] > high + 1}
        sentinels |= {code for code in candidates if values[code] < min(low - step, 0) and low >= 0}
    return tuple(sorted(sentinels, key=values.__getitem__))


def _may_be_sentinel(code: str, value: float, label: str) -> bool:
    if _MISSING_ABBREVIATION_PATTERN.fullmatch(label):
        return True
    if re.search(r"\d", label):  # a label such as `99 or older` describes a real value
        return False
    return bool(_SENTINEL_CODE_PATTERN.fullmatch(code) or value < 0)


def _match_model(
    schema: ColumnSchema, declared: Mapping[str, str], levels: Sequence[str] | None
) -> ColumnSchema:
    """Return `schema` adjusted to give a model's `levels`, or numbers if `levels` is None.

    `declared` has the value labels before they were made distinct.
    """
    if levels is None:
        return schema._replace(type="number")
    known = set(levels)

    def count_known(texts: Collection[str]) -> int:
        return sum(normalize_label(text, known) in known for text in texts)

    # A model may have been fitted to labels that were merged.
    labels = {
        code: declared[code] if label not in known and declared[code] in known else label
        for code, label in schema.value_labels.items()
    }
    model_uses_codes = count_known(labels.keys()) > count_known(labels.values())
    return schema._replace(type="category", value_labels={} if model_uses_codes else labels)


class LabelledTable(DataFrameTable):
    """A table of stored codes. Read as text they give their labels, and as numbers the codes.

    A missing code is read as a missing value, and is written out unchanged.
    """

    @override
    def get_text(self, column: int) -> Categorical:
        schema = self.header.get_schema(column)
        if not (schema.value_labels or schema.missing_codes):
            return super().get_text(column)
        names = {**schema.value_labels, **dict.fromkeys(schema.missing_codes, "")}
        text = self._get_codes(column).rename_levels(names)
        return Categorical.from_codes(text.codes, map(normalize_text, text.levels))

    @override
    def get_columns(self, columns: Sequence[int]) -> list[Column]:
        stored = super().get_columns(columns)
        for position, schema in enumerate(map(self.header.get_schema, columns)):
            if schema.type == "category" and schema.value_labels:
                labels = stored[position].to_categorical().rename_levels(schema.value_labels)
                stored[position] = TextColumn(labels, is_text=True)
        return stored

    @override
    def _read_numbers(self, columns: Indices) -> Matrix:
        values = super()._read_numbers(columns)
        for position, schema in enumerate(map(self.header.get_schema, columns.tolist())):
            if schema.missing_codes and self._dtype_kinds[columns[position]] != "O":
                values = np.require(values, requirements=["O", "W"])
                is_missing = np.isin(values[:, position], list(map(float, schema.missing_codes)))
                values[is_missing, position] = np.nan
                self._cached_column_ranges = None
        return values

    def _get_codes(self, column: int) -> Categorical:
        return SeriesColumn(self.frame.iloc[:, column]).to_categorical()
