"""The F tests of a one-way MANOVA, overall and for each pair of classes, and tolerance."""

from typing import Any

import numpy as np
lazy from scipy.special import fdtrc

from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.covariance import VARIANCE_FLOOR, compute_eigenvalue_tolerance
from fisher_cli.stats.fisher import compute_degrees_of_freedom
from fisher_cli.stats.inference import run_f_test


def run_multivariate_tests(
    eigenvalues: Vector, rank: int, unit_counts: Vector
) -> list[dict[str, Any]]:
    """Test that the class means are equal, with the F approximations of R's `manova`.

    Parameters
    ----------
    eigenvalues : of shape (n_axes,)
        Those of Sw⁻¹Sb.
    rank : int
        The rank of the pooled covariance, which must be below its degrees of freedom.
    unit_counts : of shape (n_classes,)
        The number of sampling units in each class.

    Returns
    -------
    tests : list of dict
        For Pillai's trace, Wilks' lambda with Rao's F, the Hotelling-Lawley trace and Roy's largest
        root, a dict with `test`, `statistic`, `f`, `df1`, `df2` and `p`. Roy's F is an upper bound.
    """
    dof = compute_degrees_of_freedom(unit_counts)
    between_dof = len(unit_counts) - 1
    min_dimension, max_dimension = sorted([rank, between_dof])
    df1 = rank * between_dof

    def run_test(name: str, statistic: float, odds: float, df1: int, df2: float) -> dict[str, Any]:
        test = run_f_test(odds * df2 / df1, df1, df2)
        return {"test": name, "statistic": float(statistic), **test}

    pillai = (eigenvalues / (1 + eigenvalues)).sum()
    # min_dimension − pillai, without cancellation if the eigenvalues are large.
    pillai_complement = (1 / (1 + eigenvalues)).sum() + min_dimension - len(eigenvalues)
    pillai_df2 = min_dimension * (dof - rank + min_dimension)

    negative_log_lambda = np.log1p(eigenvalues).sum()
    denominator = rank**2 + between_dof**2 - 5
    rao_root = np.sqrt((df1**2 - 4) / denominator) if denominator > 0 else 1
    rao_df2 = (dof - (rank - between_dof + 1) / 2) * rao_root - (df1 - 2) / 2
    rao_odds = np.expm1(negative_log_lambda / rao_root)

    trace = eigenvalues.sum()
    trace_df2 = min_dimension * (dof - rank - 1) + 2
    max_root = eigenvalues.max()
    return [
        run_test("pillai", pillai, pillai / pillai_complement, df1, pillai_df2),
        run_test("wilks", np.exp(-negative_log_lambda), rao_odds, df1, rao_df2),
        run_test("hotelling_lawley", trace, trace / min_dimension, df1, trace_df2),
        run_test("roy", max_root, max_root, max_dimension, dof - max_dimension + between_dof),
    ]


def run_pairwise_tests(squared_distances: Matrix, rank: int, unit_counts: Vector) -> dict[str, Any]:
    """Test each pair of class means by Hotelling's T², with the covariance of all classes.

    Parameters
    ----------
    squared_distances : of shape (n_classes, n_classes)
        The squared Mahalanobis distances between the class means.
    rank : int
        The rank of the pooled covariance, which must not exceed its degrees of freedom.
    unit_counts : of shape (n_classes,)
        The number of sampling units in each class.

    Returns
    -------
    tests : dict
        `f` and the unadjusted `p`, each of shape (n_classes, n_classes), and `df1` and `df2`.
    """
    dof = compute_degrees_of_freedom(unit_counts)
    df2 = round(dof - rank + 1, 9)
    t_squared = squared_distances / (1 / unit_counts + 1 / unit_counts[:, None])
    f_ratios = t_squared * df2 / (dof * rank)
    return {"f": f_ratios, "df1": rank, "df2": df2, "p": fdtrc(rank, df2, f_ratios)}


def compute_tolerances(correlations: Matrix) -> Vector:
    """Return 1 − R² of each feature on all the others, of shape (n_features,).

    Parameters
    ----------
    correlations : of shape (n_features, n_features)
        The pooled within-class correlations. A constant or collinear feature gets a tolerance of 0.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    min_eigenvalue = compute_eigenvalue_tolerance(np.ones(1), len(eigenvalues))
    inflation_factors = eigenvectors**2 @ (1 / eigenvalues.clip(min_eigenvalue))
    tolerances = (1 / inflation_factors).clip(max=1)
    return np.asarray(np.where(tolerances > VARIANCE_FLOOR, tolerances, 0))
