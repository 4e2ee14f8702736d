"""Type aliases for arrays, and fast versions of common array operations."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]
type Matrix = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]
type Hashes = NDArray[np.uint64]


class ColumnRanges(NamedTuple):
    """The range of each column, computed once for several checks.

    Attributes
    ----------
    bounds : of shape (2, n_features), the minimum and the maximum. NaN if a column has no values.
    has_missing_values : whether any value is NaN, or there are no rows.
    """

    bounds: Matrix
    has_missing_values: bool

    @classmethod
    def from_rows(cls, x: Matrix) -> Self:
        """Compute the ranges of the columns of `x`, ignoring missing values.

        Parameters
        ----------
        x : of shape (n_rows, n_features)
            The feature values, with NaN for a missing value.
        """
        bounds = np.array([x.min(axis=0), x.max(axis=0)]) if len(x) else np.full((2, 1), np.nan)
        has_missing_values = bool(np.isnan(bounds).any())
        if has_missing_values:
            bounds = np.array([ufunc.reduce(x, initial=np.nan) for ufunc in (np.fmin, np.fmax)])
        return cls(bounds, has_missing_values)


def sum_squares(x: Matrix) -> float:
    """Return the sum of the squares of `x`, the fastest test for a NaN or very large value.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values, in any memory layout.
    """
    if x.flags.forc:
        values = x.ravel("K")
        return float(np.vdot(values, values))
    with np.errstate(over="ignore", invalid="ignore"):
        x = x.T if x.strides[0] < x.strides[-1] else x
        return float(np.vecdot(x, x).sum())


def find_first_indices(codes: Indices, code_count: int, distinct_count: int) -> Indices:
    """Return the index of the first occurrence of each code.

    Parameters
    ----------
    codes : of shape (n_rows,)
        The codes, with values from -1 to `code_count` − 1. The code -1 is ignored.
    code_count : int
        The number of possible codes.
    distinct_count : int
        The number of codes that are known to occur, which lets the search end early.

    Returns
    -------
    first_indices : of shape (code_count,)
        The index in `codes`, or -1 for a code that does not occur.
    """
    first_indices = np.full(code_count + 1, -1)  # the code -1 writes to the last element
    for row_count in (min(len(codes), 1024), len(codes)):  # a prefix usually has every code
        first_indices[codes[:row_count][::-1]] = np.arange(row_count)[::-1]
        if np.count_nonzero(first_indices[:-1] >= 0) == distinct_count:
            break
    return first_indices[:-1]


def argsort_codes(codes: Indices) -> Indices:
    """Return the stable order that sorts `codes`, of shape (n_rows,).

    Parameters
    ----------
    codes : of shape (n_rows,)
        Small integers such as class or fold indices.
    """
    # A radix sort makes one pass for each byte, so use the narrowest signed type.
    dtype = np.min_scalar_type(-1 - codes.max(initial=0))
    return np.argsort(codes.astype(dtype), kind="stable")


def sum_columns(x: Matrix, targets: Indices) -> Matrix:
    """Return the sums of groups of columns, of shape (n_rows, `targets.max()` + 1).

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The feature values.
    targets : of shape (n_features,)
        Column `j` is added to column `targets[j]` of the result.
    """
    sums = np.zeros((targets.max() + 1, len(x)))
    np.add.at(sums, targets, x.T)
    return sums.T


def take_rows(x: Matrix, row_indices: Indices) -> Matrix:
    """Return `x[row_indices]` in the memory layout of `x`.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        A row-major matrix, or a column-major one such as pandas gives.
    row_indices : of shape (n_selected,)
        The rows to copy.
    """
    if x.strides[0] < x.strides[1]:
        return x.T.take(row_indices, axis=1).T
    return x.take(row_indices, axis=0)


def to_python_counts(counts: Any) -> Any:
    """Convert `counts` to Python numbers: integers, unless weights made any count fractional.

    Parameters
    ----------
    counts : a scalar, or an array of any shape
        The total weights of some rows.

    Returns
    -------
    python_counts : int, float or list
        A number, or nested lists of the shape of `counts`.
    """
    values = np.asarray(counts)
    are_integers = (values == np.rint(values)).all() and (values < 2**53).all()
    return (values.astype(np.int64) if are_integers else values).tolist()


def softmax(logits: Matrix) -> Matrix:
    """Convert `logits` to probabilities in place, and return the same array.

    Parameters
    ----------
    logits : of shape (n_classes, n_rows)
        Log probabilities up to a constant for each row.
    """
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=0)
    return logits


def count_distinct(hashes: Hashes) -> int:
    """Return the number of distinct `hashes`, by sorting, which is faster than `np.unique`.

    Parameters
    ----------
    hashes : of shape (n_rows,)
        The values to count.
    """
    return int(np.count_nonzero(np.diff(np.sort(hashes)))) + bool(len(hashes))


def divide_safely(numerator: Matrix, denominator: Matrix) -> Matrix:
    """Return `numerator / denominator`, with 1 in place of a denominator that is not positive.

    Parameters
    ----------
    numerator : of any shape
        The dividend.
    denominator : broadcastable with `numerator`
        The divisor: usually counts, some of which may be 0.
    """
    return numerator / np.where(denominator > 0, denominator, 1)
