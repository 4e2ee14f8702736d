"""Restoring the pandas type of the training labels. A model stores its classes as text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from fisher_cli.data.label_type import LabelType
from fisher_cli.io.dataframe import format_index_values
from fisher_cli.names import normalize_label, normalize_text, strip_zero_fraction

_PROBE_ROW_COUNT = 2_000
_BOOLEAN_BY_TEXT = {"true": True, "false": False, "1": True, "0": False}


def detect_label_type(labels: pd.Series, classes: Sequence[str]) -> LabelType | None:
    """Return the type of `labels`, or None if it is plain text or `classes` cannot restore it."""
    values = _get_label_values(labels)
    if isinstance(labels.dtype, pd.CategoricalDtype):
        label_type = LabelType(
            str(values.dtype), format_index_values(values), ordered=bool(labels.dtype.ordered)
        )
    elif not isinstance(values.dtype, pd.StringDtype):
        label_type = LabelType(str(values.dtype))
    else:
        original_texts = _match_classes(classes, values)
        if original_texts is None or list(original_texts) == list(classes):
            return LabelType("str") if infer_label_type_from_text(classes) else None
        label_type = LabelType("str", list(original_texts))
    return None if _cast_to_saved_type(classes, label_type) is None else label_type


def infer_label_type_from_text(classes: Sequence[str]) -> LabelType | None:
    """Return the type that pandas would infer for `classes` in CSV, or None if that is text."""
    for dtype in ("int64", "float64", "bool"):
        if _parse_classes(classes, dtype) is not None:
            return LabelType(dtype)
    return None


def restore_class_types(
    classes: Sequence[str], saved: LabelType | None, labels: pd.Series | None = None
) -> pd.Index:
    """Return `classes` in the type `saved`, or else in the type of `labels`, or else as text."""
    restored = None if saved is None else _cast_to_saved_type(classes, saved)
    if labels is not None and (saved is None or restored is None or saved.dtype == "str"):
        values = _get_label_values(labels)
        is_object = values.dtype.kind == "O"
        matched = _match_classes(classes, values) if is_object else None
        if restored is None:
            restored = matched if is_object else _parse_classes(classes, values.dtype)
        elif matched is not None and isinstance(matched.dtype, pd.StringDtype):
            restored = matched
    if restored is None:
        restored = pd.Index(list(classes), dtype="str")
    if labels is None or not isinstance(labels.dtype, pd.CategoricalDtype):
        return restored
    # pandas compares two categoricals only if their categories are the same.
    plain_index: pd.Index = pd.Index(list(restored))
    if set(plain_index) <= set(labels.cat.categories):
        return plain_index.astype(labels.dtype)
    return plain_index


def _cast_to_saved_type(classes: Sequence[str], saved: LabelType) -> pd.Index | None:
    values = _parse_classes(saved.values or classes, saved.dtype)
    if values is None or saved.values is None:
        return values
    if saved.ordered is not None:
        values = pd.CategoricalIndex(values, categories=values, ordered=saved.ordered)
    return _match_classes(classes, values)


def decode_class_codes(classes: pd.Index, codes: Any) -> Any:
    """Return the item of `classes` for each of `codes`, or a missing value for -1.

    If any is missing, integers and booleans get a nullable dtype.
    """
    if codes.min(initial=0) >= 0:
        return classes.array.take(codes)
    values = pd.array(classes.to_numpy()) if classes.dtype.kind in "biu" else classes.array
    return values.take(codes, allow_fill=True)


def _get_label_values(labels: pd.Series) -> Any:
    """Return an index of the type of `labels`, with their values if the dtype is not enough."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return labels.cat.categories
    if labels.dtype == object or isinstance(labels.dtype, pd.IntervalDtype | pd.PeriodDtype):
        with suppress(TypeError):  # unhashable values, such as lists
            return pd.Index(labels.dropna().unique().tolist(), tupleize_cols=False)
    if isinstance(labels.dtype, pd.StringDtype):
        # Finding all distinct values is slow, and only padded ones differ from the classes.
        sample = labels.iloc[:: len(labels) // _PROBE_ROW_COUNT + 1].dropna().unique()
        if any(text != normalize_text(text) for text in sample):
            return pd.Index(labels.dropna().unique())
    return pd.Index(labels.iloc[:0].astype("f4" if labels.dtype == "f2" else labels.dtype))


def _match_classes(classes: Sequence[str], values: pd.Index) -> pd.Index | None:
    """Return the item of `values` for each of `classes`, or None if any has no match."""
    texts = format_index_values(values)
    index_by_text = {normalize_text(text): index for index, text in enumerate(texts)}
    indices = [index_by_text.get(normalize_label(name, index_by_text), -1) for name in classes]
    return None if -1 in indices else values.take(indices)


def _parse_classes(classes: Sequence[str], dtype: Any) -> pd.Index | None:
    """Return `classes` parsed as `dtype`, or None if any is invalid or two become equal."""
    with suppress(ValueError, TypeError, KeyError, OverflowError):
        dtype = pd.api.types.pandas_dtype(dtype)
        values: Any = list(classes)
        if dtype.kind == "b":
            values = [_BOOLEAN_BY_TEXT[name.lower()] for name in classes]
        elif dtype.kind in "iu":
            values = [int(strip_zero_fraction(name)) for name in classes]
        elif dtype.kind == "f":
            values = list(map(float, classes))
        elif dtype.kind == "m":
            values = pd.to_timedelta(list(map(float, classes)), "s")
        elif isinstance(dtype, pd.IntervalDtype):
            bound_type = float if "[float" in str(dtype) else int
            bounds = (map(bound_type, name[1:-1].split(", ")) for name in classes)
            values = [pd.Interval(low, high, dtype.closed) for low, high in bounds]
        elif str(dtype) == "object":
            return None
        parsed: pd.Index = pd.Index(values, dtype=dtype)
        if parsed.is_unique and not parsed.hasnans:
            return parsed
    return None
