"""Partial least squares discriminant analysis (PLS-DA), from the moments alone."""

from typing import NamedTuple

import numpy as np

from fisher_cli.stats.arrays import Matrix, Vector
from fisher_cli.stats.moments import Moments

# Below this proportion of the first component's covariance with the classes, the rest is rounding
# error. So is a sum of squared scores below this proportion of the total.
_COVARIANCE_TOLERANCE = 1e-11
_VARIANCE_TOLERANCE = 1e-15


class PlsFit(NamedTuple):
    """The components of the regression of standardised class indicators on standardised features.

    Attributes
    ----------
    basis : of shape (n_components, n_features), the weights of each component on the features in
        their own units.
    variance_ratios : of shape (n_components,), the proportion of the features' variance in each.
    class_variance_ratios : of shape (n_components,), the same for the class indicators.
    vip : of shape (n_features,), the variable importance in projection. Its mean square over the
        features that vary is 1.
    """

    basis: Matrix
    variance_ratios: Vector
    class_variance_ratios: Vector
    vip: Vector


def fit_pls(moments: Moments, n_components: int) -> PlsFit | None:
    """Fit PLS2 by Dayal and MacGregor's (1997) kernel algorithm, which needs only XᵀX and XᵀY.

    Parameters
    ----------
    moments
        The moments of the training rows, with no empty class.
    n_components
        The number of components. There are fewer if no covariance with the classes remains.

    Returns
    -------
    pls_fit
        None if all the class means are equal.
    """
    std = moments.compute_total_std()
    inverse_std = 1 / np.where(std > 0, std, np.inf)
    feature_count = np.count_nonzero(std)
    dof = max(moments.total_weight - 1, 1)
    counts = moments.counts
    indicator_std = np.sqrt(counts * (1 - counts / moments.total_weight) / dof)
    cross_products = (counts / indicator_std)[:, None] * moments.offsets * inverse_std  # YᵀX
    min_covariance = _COVARIANCE_TOLERANCE * np.linalg.norm(cross_products)
    total_scatter = moments.total_scatter

    rotations = loadings = np.empty((0, moments.n_features))
    squared_weight_sums = np.zeros(moments.n_features)
    feature_squares = []
    class_squares = []
    while len(rotations) < n_components and np.linalg.norm(cross_products) > min_covariance:
        class_weights = np.linalg.eigh(cross_products @ cross_products.T)[1][:, -1]
        weights = class_weights @ cross_products
        weights /= np.linalg.norm(weights)
        # The weights apply to the deflated features, and the rotation to the original ones.
        rotation = weights - loadings @ weights @ rotations
        products = total_scatter.multiply_vectors((rotation * inverse_std)[None])[0] * inverse_std
        score_squares = rotation @ products
        if score_squares <= _VARIANCE_TOLERANCE * dof * feature_count:
            break
        loading = products / score_squares
        class_loading = cross_products @ rotation / score_squares
        cross_products -= score_squares * np.outer(class_loading, loading)
        rotations = np.vstack([rotations, rotation])
        loadings = np.vstack([loadings, loading])
        feature_squares.append(score_squares * loading @ loading)
        class_squares.append(score_squares * class_loading @ class_loading)
        squared_weight_sums += class_squares[-1] * weights**2
    if not len(rotations):
        return None
    return PlsFit(
        basis=rotations * inverse_std,
        variance_ratios=np.array(feature_squares) / (dof * feature_count),
        class_variance_ratios=np.array(class_squares) / (dof * len(counts)),
        vip=np.sqrt(feature_count * squared_weight_sums / sum(class_squares)),
    )
