"""Forward selection of features by Wilks' lambda, from the moments alone."""

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Mask
from fisher_cli.stats.covariance import VARIANCE_FLOOR
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.scatter import Scatter

F_TO_ENTER = 3.84
# A feature with less than this proportion of its scatter unexplained is a linear combination of
# the selected features.
_TOLERANCE = 1e-8


class SelectionStep(Record):
    """The entry of one feature in forward selection.

    Attributes
    ----------
    feature_index : the feature that entered.
    wilks_lambda : Wilks' lambda of all the features selected so far, including this one.
    f_to_enter : the partial F statistic of this feature, given the earlier ones.
    """

    feature_index: int
    wilks_lambda: float
    f_to_enter: float


class _Residuals:
    """The scatter that the selected features leave unexplained, by an incremental Cholesky."""

    def __init__(self, scatter: Scatter) -> None:
        self.scatter = scatter
        self.initial_diagonal = scatter.get_diagonal()
        self.residual_diagonal = self.initial_diagonal.copy()
        self.factor = np.empty((0, scatter.n_features))

    @property
    def has_residual(self) -> Mask:
        """Whether each feature is linearly independent of the selected ones."""
        return self.residual_diagonal > _TOLERANCE * self.initial_diagonal

    def add_feature(self, feature_index: int) -> None:
        if not self.has_residual[feature_index]:
            return
        unit_vector = np.eye(1, self.scatter.n_features, feature_index)
        column = self.scatter.multiply_vectors(unit_vector)[0]
        pivot = np.sqrt(self.residual_diagonal[feature_index])
        column = (column - self.factor[:, feature_index] @ self.factor) / pivot
        self.factor = np.vstack([self.factor, column])
        self.residual_diagonal -= column**2


def get_max_step_count(moments: Moments) -> int:
    """Return the maximum number of features for which there are enough sampling units.

    Parameters
    ----------
    moments : Moments
        The moments of the training rows, with effective weights.
    """
    return max(int(moments.unit_dof // 2), 1)


def select_forward(
    moments: Moments, max_features: int | None, min_features: int = 0
) -> tuple[SelectionStep, ...]:
    """Repeatedly select the feature that lowers Wilks' lambda most, while F ≥ `F_TO_ENTER`.

    Parameters
    ----------
    moments : Moments
        The moments of the training rows, with effective weights.
    max_features : int or None
        The maximum number of steps, or None. `get_max_step_count` also limits it.
    min_features : int
        The number of steps that are taken even if F is below `F_TO_ENTER`.

    Returns
    -------
    steps : tuple of SelectionStep
        One for each selected feature, in the order of their selection.
    """
    within = _Residuals(moments.scatter)
    total = _Residuals(moments.total_scatter)
    is_eligible = moments.compute_total_std() > 0
    dof = max(moments.unit_dof, 1)
    max_step_count = min(max_features or moments.n_features, get_max_step_count(moments))
    steps: list[SelectionStep] = []
    wilks_lambda = 1.0
    while len(steps) < max_step_count:
        has_within_residual = within.has_residual
        is_eligible &= has_within_residual | total.has_residual
        if not is_eligible.any():
            break
        total_squares = total.residual_diagonal
        within_squares = np.where(
            has_within_residual, within.residual_diagonal, VARIANCE_FLOOR * total_squares
        )
        gains = np.divide(
            total_squares, within_squares, out=np.zeros_like(within_squares), where=is_eligible
        )
        # The tolerance resolves a tie to the first feature, whatever the rounding error.
        best_index = int((gains >= (1 - 1e-12) * gains.max()).argmax())
        f = (gains[best_index] - 1) * (dof - len(steps)) / (len(moments.counts) - 1)
        if f < F_TO_ENTER and len(steps) >= min_features:
            break
        wilks_lambda /= gains[best_index]
        steps.append(SelectionStep(best_index, float(wilks_lambda), float(f)))
        is_eligible[best_index] = False
        within.add_feature(best_index)
        total.add_feature(best_index)
    return tuple(steps)
