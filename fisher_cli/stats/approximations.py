"""Closed-form tail probabilities and quantiles, which avoid the import time of SciPy."""

import math

import numpy as np

from fisher_cli.stats.arrays import Vector

_erfc = np.frompyfunc(math.erfc, 1, 1)


def approximate_normal_quantile(tail_probability: float) -> float:
    """Return a standard normal quantile, within 0.003 (Abramowitz and Stegun, 26.2.22).

    Parameters
    ----------
    tail_probability : float
        The probability above the quantile, in (0, 0.5].
    """
    t = math.sqrt(-2 * math.log(tail_probability))
    return t - (2.30753 + 0.27061 * t) / (1 + 0.99229 * t + 0.04481 * t**2)


def approximate_t_quantile(z: float, dof: float) -> float:
    """Return the quantile of Student's t with the same upper tail as `z` (Wallace, 1959).

    Parameters
    ----------
    z : float
        A non-negative standard normal quantile.
    dof : float
        The degrees of freedom of the t distribution.
    """
    exponent = (z * (8 * dof + 3) / (8 * dof + 1)) ** 2 / dof
    return math.sqrt(dof * math.expm1(min(exponent, 700)))


def approximate_chi_square_quantile(z: float, dof: float) -> float:
    """Return the chi-square quantile with the same upper tail as `z` (Wilson and Hilferty, 1931).

    Parameters
    ----------
    z : float
        A standard normal quantile.
    dof : float
        The degrees of freedom of the chi-square distribution.
    """
    variance = 2 / (9 * dof)
    return dof * (1 - variance + z * math.sqrt(variance)) ** 3


def approximate_f_tail(df1: Vector, df2: Vector, f: Vector) -> Vector:
    """Return the upper tail probability of the F distribution (Paulson, 1942).

    Parameters
    ----------
    df1 : broadcastable to (n_rows,)
        The numerator's degrees of freedom.
    df2 : broadcastable to (n_rows,)
        The denominator's degrees of freedom.
    f : of shape (n_rows,)
        The F statistics.

    Returns
    -------
    tail_probabilities : of shape (n_rows,)
        The probability above each `f`. Very small ones are overestimated.
    """
    variance1 = 2 / (9 * df1)
    variance2 = 2 / (9 * df2)
    cube_root = np.cbrt(np.minimum(f, 1e100))
    std = np.sqrt(variance1 + variance2 * cube_root**2)
    z = ((1 - variance2) * cube_root - (1 - variance1)) / std
    tail_probabilities: Vector = np.asarray(_erfc(z / math.sqrt(2)), float) / 2
    return tail_probabilities
