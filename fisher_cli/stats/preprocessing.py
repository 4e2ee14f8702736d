"""Transforms that combine the values of one row, and have no fitted parameters.

Each takes and returns an array of shape (n_rows, n_columns) with no missing values.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
lazy from numpy.polynomial import polynomial

from fisher_cli.stats.arrays import Mask, Matrix, divide_safely

SAVITZKY_GOLAY_DEGREE = 2
# A spread or a total below this proportion of a row's largest magnitude is rounding error.
_ROUNDING_TOLERANCE = 1e-12
# Neighbouring columns of a spectrum correlate at least this well, in the median.
_MIN_NEIGHBOR_CORRELATION = 0.8
MIN_SPECTRUM_COLUMNS = 30
_MAX_DETECTION_ROWS = 200


def standardize_rows(x: Matrix) -> Matrix:
    """Return the standard normal variate (SNV): each row less its mean, over its sample SD.

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        Two or more columns. A constant row becomes zeros.
    """
    deviations: Matrix = x - x.mean(axis=1, keepdims=True)
    std = np.sqrt(np.einsum("ij,ij->i", deviations, deviations) / (x.shape[1] - 1))
    return divide_safely(deviations, std[:, None])


def divide_by_row_totals(x: Matrix) -> Matrix:
    """Return each row divided by its sum.

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        Rows with a positive sum.
    """
    return divide_safely(x, x.sum(axis=1, keepdims=True))


def compute_centered_log_ratios(x: Matrix) -> Matrix:
    """Return the logarithm of each value's ratio to the geometric mean of its row (CLR).

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        Positive values.
    """
    logs: Matrix = np.log(x)
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


def filter_rows(x: Matrix, window: int, derivative: int) -> Matrix:
    """Return the Savitzky-Golay filter of each row, with a fitted polynomial at either end.

    It equals SciPy's `savgol_filter`, whose import takes a second.

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        The columns count as evenly spaced, one unit apart.
    window
        An odd number of columns, up to n_columns.
    derivative
        The order of the derivative, or 0 to smooth.
    """
    radius = window // 2
    positions = np.linspace(-1, 1, window)
    # This maps a window's values to the coefficients of their polynomial's derivative.
    projection = np.linalg.pinv(polynomial.polyvander(positions, SAVITZKY_GOLAY_DEGREE))
    projection = polynomial.polyder(projection, derivative, 1 / radius)
    powers = polynomial.polyvander(positions, len(projection) - 1).T
    filtered = np.empty_like(x)
    if derivative:  # from differences, so that a flat region gives 0 and not rounding noise
        x = np.diff(x, axis=1)
        projection = -projection.cumsum(axis=1)[:, :-1]
    width = projection.shape[1]
    filtered[:, :radius] = x[:, :width] @ projection.T @ powers[:, :radius]
    filtered[:, -radius:] = x[:, -width:] @ projection.T @ powers[:, -radius:]
    windows = sliding_window_view(x, width, axis=1)  # at their centres, only the constant counts
    np.einsum("ijk,k->ij", windows, projection[0], out=filtered[:, radius:-radius])
    return filtered


def find_constant_rows(x: Matrix) -> Mask:
    """Return whether each row has no spread, of shape (n_rows,).

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        The rows.
    """
    maxima = x.max(axis=1)
    return np.asarray(maxima - x.min(axis=1) <= _ROUNDING_TOLERANCE * abs(maxima))


def find_nonpositive_totals(x: Matrix) -> Mask:
    """Return whether each row's sum is negative or zero, of shape (n_rows,).

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        The rows.
    """
    return np.asarray(x.sum(axis=1) <= _ROUNDING_TOLERANCE * abs(x).max(axis=1))


def is_spectrum(x: Matrix) -> bool:
    """Return whether the columns sample a curve: neighbours correlate, and more than others do.

    Parameters
    ----------
    x : of shape (n_rows, n_columns)
        The numeric columns in their input order. Incomplete rows are ignored.
    """
    x = x[:: len(x) // _MAX_DETECTION_ROWS + 1]
    x = x[~np.isnan(x).any(axis=1)]
    if x.shape[1] < MIN_SPECTRUM_COLUMNS or len(x) < 3:
        return False
    z = standardize_rows(x.T)

    def compute_median_correlation(lag: int) -> float:
        return float(np.median(np.einsum("ij,ij->i", z[lag:], z[:-lag]))) / (len(x) - 1)

    neighbor_correlation = compute_median_correlation(1)
    if neighbor_correlation < _MIN_NEIGHBOR_CORRELATION:
        return False
    # A common factor, such as a sample's total intensity, correlates all columns equally.
    return 2 * (1 - neighbor_correlation) < 1 - compute_median_correlation(len(z) // 4)
