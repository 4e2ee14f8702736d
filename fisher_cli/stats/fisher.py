"""Fisher's linear discriminant, on one page. `docs/method.md` derives it.

The method projects each row x to w·x. It chooses the direction w along which the class means are
far apart, relative to the scatter of the rows within each class. The functions below follow its
four steps:

1. Summarise the rows by their class means and two scatter matrices, Sw and Sb.
2. Solve for the direction w of two classes, or for the axes of any number of classes.
3. Project rows on the axes, and compare their scores with those of the class means.
4. With two classes, choose the threshold on w·x above which the positive class is predicted.

Notation
--------
n, nₖ : the number of rows, in total and in class k. With weighted rows, the sum of their weights.
K : the number of classes.
μ, μₖ : the mean of all rows, and of class k. Of two classes, + is positive and − is negative.
Sw, Sb : the within-class and the between-class scatter, of shape (n_features, n_features).
S : the pooled within-class covariance, Sw / (n − K).

Examples
--------
Two classes of three rows each. The class means differ only in the first feature, but w also uses
the second, which cancels some of the noise in the first:

>>> from fisher_cli.stats.moments import Moments
>>> from fisher_cli.stats.pooled import PooledCovariance
>>> x = np.array([[0.0, 0], [1, 2], [2, 1], [3, 0], [4, 2], [5, 1]])
>>> labels = np.array([0, 0, 0, 1, 1, 1])
>>> moments = Moments.from_rows(x, labels, n_classes=2, weights=None, by_class=False)
>>> covariance = PooledCovariance.from_moments(moments, 0).covariance
>>> mean_difference = compute_mean_difference(moments.means, positive_index=1)
>>> w = compute_direction(covariance, mean_difference, moments.dof)
>>> w
array([ 1. , -0.5])
>>> x @ w > compute_midpoint_threshold(w, moments.means)
array([False, False, False,  True,  True,  True])
"""

import numpy as np

from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.covariance import Covariance
from fisher_cli.stats.scatter import Scatter

# Above this |c|², expanding |z − c|² to |z|² − 2 z·c + |c|² loses significant digits.
MAX_CENTROID_SQUARED_NORM = 1e6
# Above this magnitude of a·μ, so does expanding a·(x − μ) to a·x − a·μ.
MAX_CENTER_SCORE = 1e3


# Step 1: means and scatter.


def center_class(x: Matrix, weights: Vector, total_weight: float) -> Vector:
    """Subtract the class mean μₖ from the rows of one class, in place, and return it.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The rows of class k. They are overwritten with the deviations xᵢ − μₖ.
    weights : of shape (n_rows,)
        The weight of each row.
    total_weight : float
        The class size nₖ, which is the sum of `weights`.

    Returns
    -------
    class_mean : of shape (n_features,)
        The class mean μₖ.
    """
    # With one of the rows as the origin, a constant column has deviations of exactly zero.
    origin: Vector = x[0].copy()
    x -= origin
    mean_offset: Vector = weights @ x / total_weight
    x -= mean_offset
    return origin + mean_offset


def compute_overall_mean(counts: Vector, means: Matrix) -> Vector:
    """Return the mean of all rows, μ = Σₖ nₖ μₖ / n.

    Parameters
    ----------
    counts : of shape (n_classes,)
        The class sizes nₖ.
    means : of shape (n_classes, n_features)
        The class means μₖ.

    Returns
    -------
    center : of shape (n_features,)
        The overall mean μ.
    """
    # The mean of the largest class is the origin, which limits the rounding error.
    origin = means[counts.argmax()]
    center: Vector = origin + counts @ (means - origin) / counts.sum()
    return center


def compute_within_scatter(deviations: Matrix) -> Scatter:
    """Return the within-class scatter, Sw = Σₖ Σᵢ (xᵢ − μₖ)(xᵢ − μₖ)ᵀ = DᵀD.

    Parameters
    ----------
    deviations : of shape (n_rows, n_features)
        The matrix D: each row minus the mean of its class.

    Returns
    -------
    within_scatter : Scatter, of shape (n_features, n_features)
        The matrix Sw.
    """
    return Scatter.from_rows(deviations)


def compute_between_scatter_factor(counts: Vector, means: Matrix, center: Vector) -> Matrix:
    """Return the factor B of the between-class scatter, Sb = Σₖ nₖ (μₖ − μ)(μₖ − μ)ᵀ = BᵀB.

    B has only one row for each class, so it is usually much smaller than Sb.

    Parameters
    ----------
    counts : of shape (n_classes,)
        The class sizes nₖ.
    means : of shape (n_classes, n_features)
        The class means μₖ.
    center : of shape (n_features,)
        The overall mean μ.

    Returns
    -------
    between_factor : of shape (n_classes, n_features)
        The factor B, whose row k is √nₖ (μₖ − μ).
    """
    return np.sqrt(counts)[:, None] * (means - center)


def compute_degrees_of_freedom(counts: Vector) -> float:
    """Return n − K, the divisor that makes Sw an unbiased covariance, but at least 1.

    Parameters
    ----------
    counts : of shape (n_classes,)
        The class sizes nₖ.
    """
    return max(float(counts.sum()) - len(counts), 1.0)


# Step 2: the direction of two classes, and the axes of any number.


def compute_mean_difference(means: Matrix, positive_index: int) -> Vector:
    """Return the difference between the means of two classes, d = μ₊ − μ₋.

    Parameters
    ----------
    means : of shape (2, n_features)
        The class means.
    positive_index : int
        The row of `means` that is μ₊, 0 or 1.

    Returns
    -------
    mean_difference : of shape (n_features,)
        The difference d.
    """
    mean_difference: Vector = means[positive_index] - means[1 - positive_index]
    return mean_difference


def compute_direction(covariance: Covariance, mean_difference: Vector, dof: float) -> Vector:
    """Return Fisher's direction w = Sw⁻¹d, which maximises J(w) = (w·d)² / wᵀSw w.

    The numerator of J is the squared distance between the projected class means. The denominator
    is the scatter of the projected rows about those means.

    Parameters
    ----------
    covariance : Covariance
        The pooled within-class covariance, S = Sw / `dof`.
    mean_difference : of shape (n_features,)
        The difference of the class means, d = μ₊ − μ₋.
    dof : float
        The degrees of freedom, n − K.

    Returns
    -------
    w : of shape (n_features,)
        The direction. The positive class has the higher mean of w·x.
    """
    return covariance.solve(mean_difference) / dof  # Sw⁻¹ = S⁻¹ / dof


def compute_criterion(w: Vector, mean_difference: Vector) -> float:
    """Return Fisher's criterion J(w) at its maximum, where Sw w = d reduces it to w·d.

    Parameters
    ----------
    w : of shape (n_features,)
        The result of `compute_direction`, not rescaled.
    mean_difference : of shape (n_features,)
        The difference of the class means, d = μ₊ − μ₋.
    """
    return float(w @ mean_difference)


def compute_axes(
    covariance: Covariance, between_factor: Matrix, n_axes: int, dof: float
) -> tuple[Matrix, Vector]:
    """Return the discriminant axes: the leading solutions a of Sb a = λ Sw a.

    Each axis maximises λ = aᵀSb a / aᵀSw a among the directions that are uncorrelated with the
    previous axes. Two classes have one axis, which is parallel to w.

    Parameters
    ----------
    covariance : Covariance
        The pooled within-class covariance, S = Sw / `dof`.
    between_factor : of shape (n_classes, n_features)
        The factor B, for which Sb = BᵀB.
    n_axes : int
        The number of axes to return, at most K − 1.
    dof : float
        The degrees of freedom, n − K.

    Returns
    -------
    axes : of shape (n_axes, n_features)
        The axes, scaled so that aᵀS a = 1.
    eigenvalues : of shape (n_axes,)
        The λ of each axis, in descending order.
    """
    # Whitening makes S the identity, and the axes are then the right singular vectors of B.
    whitened_factor = covariance.whiten(between_factor)
    _, singular_values, directions = np.linalg.svd(whitened_factor, full_matrices=False)
    axes = covariance.to_feature_weights(directions[:n_axes])
    eigenvalues = singular_values[:n_axes] ** 2 / dof
    return axes, eigenvalues


# Step 3: scores and likelihoods.


def compute_scores(x: Matrix, center: Vector, axes: Matrix) -> Matrix:
    """Return the score z = a·(x − μ) of each row on each axis a.

    Parameters
    ----------
    x : of shape (n_rows, n_features)
        The rows to project.
    center : of shape (n_features,)
        The overall mean μ of the training rows.
    axes : of shape (n_axes, n_features)
        The axes, from `compute_axes`.

    Returns
    -------
    scores : of shape (n_rows, n_axes)
        The scores z, which have unit variance within the classes.
    """
    # Computing a·x − a·μ saves a pass over the rows, so center them only if accuracy requires it.
    if (abs(axes) @ abs(center)).max(initial=0) > MAX_CENTER_SCORE:
        x = x - center
        center = np.zeros_like(center)
    scores: Matrix = axes @ x.T
    scores -= (axes @ center)[:, None]
    return scores.T


def compute_log_likelihoods(scores: Matrix, centroids: Matrix) -> Matrix:
    """Return each row's log likelihood in each class, −|z − cₖ|²/2.

    This models the classes as normal with the covariance S. The scores z then have the identity
    covariance, so the likeliest class is the one with the nearest centroid cₖ.

    Parameters
    ----------
    scores : of shape (n_rows, n_axes)
        The scores z, from `compute_scores`.
    centroids : of shape (n_classes, n_axes)
        The scores cₖ of the class means.

    Returns
    -------
    log_likelihoods : of shape (n_classes, n_rows)
        The log likelihoods, up to an additive constant for each row.
    """
    squared_norms = (centroids**2).sum(axis=1)
    if squared_norms.max() > MAX_CENTROID_SQUARED_NORM:
        offsets = (scores - centroid for centroid in centroids)
        return np.array([np.einsum("ij,ij->i", offset, offset) / -2 for offset in offsets])
    # The term −|z|²/2 is the same for every class, which leaves z·cₖ − |cₖ|²/2.
    log_likelihoods: Matrix = np.dot(centroids, scores.T)  # with one axis, much faster than @
    log_likelihoods -= squared_norms[:, None] / 2
    return log_likelihoods


# Step 4: thresholds for two classes.


def compute_midpoint_threshold(w: Vector, means: Matrix) -> float:
    """Return w·(μ₊ + μ₋)/2, the threshold halfway between the projected class means.

    Parameters
    ----------
    w : of shape (n_features,)
        Fisher's direction.
    means : of shape (2, n_features)
        The class means.
    """
    return float(w @ means.mean(axis=0))


def compute_weighted_threshold(w: Vector, center: Vector) -> float:
    """Return w·μ, a threshold that is nearer the larger class and so favours the smaller.

    Parameters
    ----------
    w : of shape (n_features,)
        Fisher's direction.
    center : of shape (n_features,)
        The overall mean μ.
    """
    return float(w @ center)


def compute_bayes_threshold(
    midpoint: float, prior_odds: float, log_odds: float, slope: float
) -> float:
    """Return the w·x at which the positive class has the posterior `log_odds`.

    The posterior log odds are linear in w·x: ln(`prior_odds`) + `slope` × (w·x − `midpoint`).

    Parameters
    ----------
    midpoint : float
        The w·x at which both classes have the same likelihood.
    prior_odds : float
        The ratio of the prior probabilities, π₊ / π₋.
    log_odds : float
        The posterior log odds at the threshold. The expected cost is least at ln(cost of a false
        positive / cost of a false negative).
    slope : float
        The increase in log odds per unit of w·x, which is n − 2 for normal classes.
    """
    return midpoint + (log_odds - float(np.log(prior_odds))) / slope
