"""`y`, the weights and the groups, validated as scikit-learn's users expect."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import column_or_1d

from fisher_cli.cell_text import format_cell_value
from fisher_cli.data.hashing import hash_numbers
from fisher_cli.names import normalize_text
from fisher_cli.stats.arrays import Hashes, Indices, Vector


def encode_labels(y: Any, row_count: int) -> tuple[Indices, NDArray[Any]]:
    """Return each row's index among the distinct labels of `y`, and those labels."""
    if y is None:
        raise ValueError("FisherDiscriminant requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series) and (not isinstance(y, np.ndarray) or y.ndim != 1):
        y = column_or_1d(y, warn=True)
    _check_length(y, row_count, "y")
    if isinstance(y, np.ndarray) and y.dtype.kind in "US":  # pandas would make an object of each
        labels = np.unique(y)
        return np.searchsorted(labels, y), labels
    codes, distinct_values = pd.factorize(y)
    labels = np.asarray(distinct_values)
    is_float = labels.dtype.kind == "f"
    if codes.min() < 0 or (is_float and np.isinf(labels).any()):
        raise ValueError("Input y contains NaN or infinity.")
    if labels.dtype.kind == "c" or (is_float and (labels % 1).any()):
        raise ValueError("Unknown label type: continuous. y must hold classes.")
    return codes, labels


def sort_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Return the distinct `labels` in the order of `classes_`."""
    try:
        return np.unique(labels)
    except TypeError:
        raise ValueError("Unknown label type: y mixes types that cannot be ordered.") from None


def format_class_names(labels: NDArray[Any]) -> tuple[str, ...]:
    """Return `labels` as a file would give them, unless that would make two of them equal."""
    names = tuple(map(format_cell_value, labels))
    if len(set(names)) < len(names):
        raise ValueError("y mixes types, so that two of its classes are written alike.")
    normalized_names = tuple(map(normalize_text, names))
    return normalized_names if len(set(normalized_names)) == len(names) else names


def merge_labels(known: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    """Return the labels of two batches. The `known` keep their type, which decides their names."""
    merged = known if np.isin(new, known).all() else np.append(known, new)
    if format_class_names(merged[: len(known)]) != format_class_names(known):
        raise ValueError(f"y is of type {new.dtype}, but earlier rows had {known.dtype}.")
    return merged


def convert_weights(sample_weight: Any, row_count: int) -> Vector | None:
    """Return `sample_weight`, which may be a scalar, as one weight for each row."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, row_count)
    _check_length(weights, row_count, "sample_weight")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        index = np.argmin(np.isfinite(weights) & (weights >= 0))
        raise ValueError(
            f"sample_weight must be finite and not negative, and has {weights[index]:g} at index "
            f"{index}."
        )
    if not weights.any():
        raise ValueError("Every sample weight is zero.")
    return weights


def hash_groups(groups: Any, row_count: int) -> Hashes | None:
    """Return a hash of each row's entry in `groups`."""
    if groups is None:
        return None
    groups = np.asarray(groups)
    _check_length(groups, row_count, "groups")
    codes, _ = pd.factorize(groups, use_na_sentinel=False)
    return hash_numbers(codes.astype(float))


def _check_length(values: Any, row_count: int, name: str) -> None:
    if values.shape != (row_count,):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {row_count:,} rows, and {name} has the "
            f"shape {values.shape}."
        )
