"""The classical tables and significance tests of a discriminant analysis."""

from typing import Any

import numpy as np
lazy from scipy.special import chdtrc, fdtrc

from fisher_cli.stats.arrays import Indices, Matrix, Vector
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.diagnostics import Diagnostics


def compute_explained_variance_ratio(classifier: Classifier) -> Vector:
    """Return each axis's proportion of the sum of the eigenvalues, of shape (n_axes,).

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    """
    return classifier.eigenvalues / (classifier.eigenvalues.sum() or 1)


def compute_canonical_correlations(classifier: Classifier, diagnostics: Diagnostics) -> Vector:
    """Return each axis's correlation with the class, of shape (n_axes,).

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`. Its held-out scores are used if it has any.
    """
    held_out = diagnostics.held_out
    eigenvalues = held_out.compute_eigenvalues() if held_out else classifier.eigenvalues
    return np.sqrt(eigenvalues / (1 + eigenvalues))


def compute_standardized_coefficients(classifier: Classifier, diagnostics: Diagnostics) -> Matrix:
    """Return the axes for features that are scaled to unit within-class variance.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.

    Returns
    -------
    coefficients : of shape (n_axes, n_features)
        The standardised coefficients.
    """
    return classifier.axes * diagnostics.within_std


def rank_features(classifier: Classifier, diagnostics: Diagnostics) -> tuple[Indices, Vector]:
    """Sort the features by descending strength.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.

    Returns
    -------
    order : of shape (n_features,)
        The feature indices. A feature that separates the classes perfectly cannot be standardised,
        and is first.
    strengths : of shape (n_features,)
        The strengths, in the original order of the features. Each is the root mean square of the
        standardised coefficients, weighted by the axes' explained variance ratios.
    """
    coefficients = compute_standardized_coefficients(classifier, diagnostics)
    strengths = np.sqrt(compute_explained_variance_ratio(classifier) @ coefficients**2)
    return np.lexsort([-strengths, ~diagnostics.is_separating]), strengths


def compute_univariate_lambdas(classifier: Classifier, diagnostics: Diagnostics) -> Vector:
    """Return Wilks' lambda of each feature separately.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.

    Returns
    -------
    lambdas : of shape (n_features,)
        The values of Wilks' lambda, with 1 for a constant feature.
    """
    within, total = _compute_sums_of_squares(classifier, diagnostics)
    lambdas: Vector = np.divide(within, total, out=np.ones_like(total), where=total > 0)
    return lambdas


def compute_total_std(classifier: Classifier, diagnostics: Diagnostics) -> Vector:
    """Return each feature's standard deviation over all training rows, of shape (n_features,).

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.
    """
    _, total = _compute_sums_of_squares(classifier, diagnostics)
    std: Vector = np.sqrt(total / max(classifier.counts.sum() - 1, 1))
    return std


def _compute_sums_of_squares(
    classifier: Classifier, diagnostics: Diagnostics
) -> tuple[Vector, Vector]:
    """Return each feature's within-class and total sum of squares."""
    within = diagnostics.within_std**2 * classifier.dof
    between = classifier.counts @ (classifier.means - classifier.center) ** 2
    return within, within + between


def compute_correlations(scatter: Matrix, std: Vector) -> Matrix:
    """Return the correlation matrix of `scatter`, of shape (n_features, n_features).

    Parameters
    ----------
    scatter : of shape (n_features, n_features)
        A symmetric matrix of sums of products.
    std : of shape (n_features,)
        A feature whose standard deviation is 0 has correlations of 0.
    """
    norms = np.where(std > 0, np.sqrt(abs(scatter.diagonal())), np.inf)
    return np.asarray((scatter / np.outer(norms, norms)).clip(-1, 1))


def compute_squared_distances(classifier: Classifier, diagnostics: Diagnostics) -> Matrix:
    """Return the squared Mahalanobis distances between the class means.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`. Its held-out scores are used if it has any.

    Returns
    -------
    squared_distances : of shape (n_classes, n_classes)
        The squared distances.
    """
    if diagnostics.held_out is not None:
        return diagnostics.held_out.compute_squared_distances(classifier)
    return compute_centroid_distances(classifier)


def compute_centroid_distances(classifier: Classifier) -> Matrix:
    """Return the squared distances between the fitted centroids, of shape (n_classes, n_classes).

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    """
    centroids = classifier.centroids
    return np.array([((centroids - centroid) ** 2).sum(axis=1) for centroid in centroids])


def compute_classification_functions(
    classifier: Classifier, diagnostics: Diagnostics
) -> dict[str, Any]:
    """Return a linear function for each class, such that the class with the highest is predicted.

    With two classes, the constants include the threshold, whichever rule chose it.

    Parameters
    ----------
    classifier : Classifier
        A fitted linear classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.

    Returns
    -------
    functions : dict of arrays
        `coefficients` has the shape (n_classes, n_features). `constants` and
        `constants_without_log_prior` have the shape (n_classes,).
    """
    coefficients = classifier.centroids @ classifier.axes
    if has_large_common_term(classifier, diagnostics):
        constants = (coefficients * (classifier.means + classifier.center)).sum(axis=1) / -2
    else:
        coefficients = coefficients + diagnostics.center_weights
        constants = (coefficients * classifier.means).sum(axis=1) / -2
    offsets = classifier.class_constants
    rule = classifier.rule
    if rule and (
        rule.threshold_rule != "bayes" or rule.threshold != classifier.log_odds_to_threshold(0)
    ):
        offsets[classifier.positive_index] -= classifier.threshold_to_log_odds(rule.threshold)
    scale = classifier.calibration.likelihood_scale
    return {
        "coefficients": scale * coefficients,
        "constants": scale * constants + offsets,
        "constants_without_log_prior": scale * constants,
    }


def has_large_common_term(classifier: Classifier, diagnostics: Diagnostics) -> bool:
    """Return whether the classification functions' common term would round off their differences.

    Parameters
    ----------
    classifier : Classifier
        A fitted linear classifier.
    diagnostics : Diagnostics
        The diagnostics of `classifier`.
    """
    return bool(abs(diagnostics.center_weights) @ abs(classifier.center) > 1e9)


def run_wilks_tests(classifier: Classifier, rank: int, unit_count: float) -> list[dict[str, Any]]:
    """Test for each axis that it and all later axes have no separation, by Bartlett's chi-square.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    rank : int
        The rank of the pooled covariance.
    unit_count : float
        The number of sampling units in the training rows.

    Returns
    -------
    tests : list of dict
        A dict for each axis, with `functions`, `wilks_lambda`, `chi_square`, `df` and `p`.
    """
    n_classes = len(classifier.counts)
    n_axes = len(classifier.eigenvalues)
    negative_log_lambdas = np.log1p(classifier.eigenvalues)[::-1].cumsum()[::-1]
    bartlett_factor = unit_count - 1 - (rank + n_classes) / 2
    tests = []
    for i, negative_log_lambda in enumerate(negative_log_lambdas):
        df = (rank - i) * (n_classes - 1 - i)
        tests.append(
            {
                "functions": f"{i + 1} through {n_axes}" if i + 1 < n_axes else str(n_axes),
                "wilks_lambda": float(np.exp(-negative_log_lambda)),
                **_run_chi_square_test(bartlett_factor * negative_log_lambda, df),
            }
        )
    return tests


def compute_f_ratios(lambdas: Vector, n_classes: int, dof: float) -> Vector:
    """Return the F statistic for each of the univariate `lambdas`; infinite where one is 0.

    Parameters
    ----------
    lambdas : of shape (n_features,)
        The values of Wilks' lambda.
    n_classes : int
        The number of classes, K.
    dof : float
        The within-class degrees of freedom.
    """
    with np.errstate(divide="ignore"):
        return (1 / lambdas - 1) * dof / (n_classes - 1)


def compute_q_values(lambdas: Vector, n_classes: int, dof: float) -> Vector:
    """Return Benjamini and Hochberg's adjusted p-values of the univariate F tests.

    SciPy has the adjustment in `scipy.stats`, whose import takes longer than most jobs.

    Parameters
    ----------
    lambdas : of shape (n_tests,)
        Wilks' lambda of every feature that was tested, whether or not a model selected it.
    n_classes : int
        The number of classes, K.
    dof : float
        The within-class degrees of freedom.
    """
    p_values = fdtrc(n_classes - 1, dof, compute_f_ratios(lambdas, n_classes, dof))
    return (compute_step_up_ratios(p_values) * len(p_values)).clip(max=1)


def compute_step_up_ratios(values: Vector) -> Vector:
    """Return the minimum of value / rank over each of `values` and all greater ones.

    Parameters
    ----------
    values : of shape (n_tests,)
        For each test, its p-value or the expected number of false discoveries at its level.
    """
    order = np.argsort(-values)
    ratios = np.empty(len(order))
    ratios[order] = np.minimum.accumulate(values[order] / np.arange(len(order), 0, -1))
    return ratios


def run_f_test(f: float, df1: int, df2: float) -> dict[str, Any]:
    """Test an F statistic for a difference between the class means.

    Parameters
    ----------
    f : float
        The statistic, which is infinite if the classes are perfectly separated.
    df1 : int
        The numerator's degrees of freedom.
    df2 : float
        The denominator's degrees of freedom.

    Returns
    -------
    test : dict
        A dict with `f`, which is None if infinite, `df1`, `df2` and `p`.
    """
    df2 = round(float(df2), 9)
    return {
        "f": float(f) if np.isfinite(f) else None,
        "df1": df1,
        "df2": int(df2) if df2.is_integer() else df2,
        "p": float(fdtrc(df1, df2, f)),
    }


def run_box_m_test(
    classifier: Classifier, log_determinants: Vector, unit_counts: Vector
) -> dict[str, Any]:
    """Test that the classes have equal covariances, by Box's M.

    Parameters
    ----------
    classifier : Classifier
        The fitted classifier.
    log_determinants : of shape (n_classes + 1,)
        The log determinants of each class's covariance, then the pooled one.
    unit_counts : of shape (n_classes,)
        The number of sampling units in each class.

    Returns
    -------
    test : dict
        A dict with `m`, its F and chi-square approximations, and the log determinants.
    """
    n_classes, n_features = classifier.means.shape
    dofs = unit_counts - 1
    *class_log_determinants, pooled_log_determinant = log_determinants.tolist()
    m = dofs.sum() * pooled_log_determinant - dofs @ np.array(class_log_determinants)
    # c1 and c2 are Box's first- and second-order corrections.
    c1 = ((1 / dofs).sum() - 1 / dofs.sum()) * (2 * n_features**2 + 3 * n_features - 1)
    c1 /= 6 * (n_features + 1) * (n_classes - 1)
    c2 = ((1 / dofs**2).sum() - 1 / dofs.sum() ** 2) * (n_features - 1) * (n_features + 2)
    c2 /= 6 * (n_classes - 1)
    df = n_features * (n_features + 1) * (n_classes - 1) // 2
    return {
        "m": float(m),
        **_compute_box_f_approximation(float(m), df, float(c1), float(c2)),
        **_run_chi_square_test(m * (1 - c1), df),
        "log_determinants": class_log_determinants,
        "pooled_log_determinant": pooled_log_determinant,
    }


def _compute_box_f_approximation(m: float, df1: int, c1: float, c2: float) -> dict[str, Any]:
    """Return Box's (1949) F approximation of `m`, which is more accurate for small classes."""
    df2 = (df1 + 2) / max(abs(c2 - c1**2), 1e-300)
    if c2 > c1**2:
        f = m * (1 - c1 - df1 / df2) / df1
    else:
        upper_bound = df2 / (1 - c1 + 2 / df2)
        f = df2 * m / (df1 * max(upper_bound - m, 1e-12 * upper_bound))
    return {"f": f, "df1": df1, "df2": df2, "f_p": float(fdtrc(df1, df2, max(f, 0)))}


def _run_chi_square_test(statistic: float, df: int) -> dict[str, Any]:
    return {"chi_square": float(statistic), "df": df, "p": float(chdtrc(df, max(statistic, 0)))}
