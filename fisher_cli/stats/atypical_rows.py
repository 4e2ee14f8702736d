"""The proportion of atypical rows, which are far from every class, in training or new data."""

import numpy as np

from fisher_cli.stats.approximations import approximate_f_tail
from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.diagnostics import Diagnostics
from fisher_cli.stats.discriminant import MAX_SMALL_SCATTER_FEATURES, FTailFunction
from fisher_cli.stats.exceptions import TypicalityUnavailableError

ATYPICAL_THRESHOLD = 0.01  # a row with a lower typicality is atypical


def approximate_typicality(
    classifier: Classifier,
    diagnostics: Diagnostics,
    x: Matrix,
    tail: FTailFunction = approximate_f_tail,
) -> Vector | None:
    """Return the typicality of each row in its predicted class.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.
    x : of shape (n_rows, n_features)
        The feature values, with no missing values.
    tail : FTailFunction
        The function that computes the upper tail probability of the F distribution.

    Returns
    -------
    typicality : of shape (n_rows,)
        None if `x` is empty, or if typicality is unavailable or expensive for this model.
    """
    is_expensive = diagnostics.held_out is None and x.shape[1] > MAX_SMALL_SCATTER_FEATURES
    if is_expensive or not len(x):
        return None
    try:
        typicality = diagnostics.create_typicality_function(classifier, tail)
    except TypicalityUnavailableError:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        return np.nan_to_num(typicality(x, classifier.predict(x).classes.clip(0)))


def measure_atypical_rate(
    classifier: Classifier, diagnostics: Diagnostics, x: Matrix, weights: Vector
) -> float | None:
    """Return the leave-one-out proportion of atypical training rows, or None if unavailable.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.
    x : of shape (n_rows, n_features)
        Training rows with no missing values.
    weights : of shape (n_rows,)
        The weight of each row.
    """
    if diagnostics.held_out is not None:  # typicality is then a rank among the held-out rows
        return None
    typicality = approximate_typicality(classifier, diagnostics, x, _compute_leave_one_out_tail)
    if typicality is None:
        return None
    return round(float(np.average(typicality < ATYPICAL_THRESHOLD, weights=weights)), 4)


def _compute_leave_one_out_tail(df1: Vector, df2: Vector, f: Vector) -> Vector:
    """Return the tail probability that a training row with the statistic `f` has if held out.

    A training row's scaled distance is a beta variable, which maps to its held-out F ratio.
    """
    beta = (f * df1 / df2).clip(max=1 - 1e-12)
    df2 = np.maximum(df2 - 1, 1)
    return approximate_f_tail(df1, df2, beta / (1 - beta) * df2 / df1)
