"""A logistic regression, fitted to held-out rows, from a model's outputs to log likelihoods."""

from typing import Self

import numpy as np

from fisher_cli.records import Record
from fisher_cli.stats.arrays import Indices, Matrix, Vector, softmax
from fisher_cli.stats.inner_folds import InnerFolds
from fisher_cli.stats.moments import WeightSums

_MAX_NEWTON_ITERATIONS = 50
_MIN_NEWTON_DECREMENT = 1e-3
# Only the differences of the constants are identifiable, so they get a weak ridge penalty.
_PENALTY = 0.01


class LogisticCalibrator(Record):
    """An affine map from a model's outputs to log likelihoods.

    Attributes
    ----------
    slope : the factor on the outputs of every class.
    constants : of shape (n_classes,), the term that is added for each class.
    """

    slope: float
    constants: Vector

    @classmethod
    def from_outputs(cls, outputs: Matrix, inner_folds: InnerFolds) -> Self:
        """Fit the map that has the least log loss on the held-out rows.

        Parameters
        ----------
        outputs : of shape (n_classes, n_rows)
            The model's outputs for the held-out rows.
        inner_folds : InnerFolds
            The folds that hold out those rows, with their labels and weights.
        """
        proportions = inner_folds.class_proportions
        weights = inner_folds.held_out_weights
        weight_sums = WeightSums.from_weights(weights, len(weights))
        weights = weights * weight_sums.compute_kish_factor(float(weights.sum()))
        held_out_classes, labels = np.unique(inner_folds.held_out_labels, return_inverse=True)
        parameters = _fit_logistic(
            outputs[held_out_classes], labels, weights, proportions[held_out_classes]
        )
        slope = parameters[0]
        if slope <= 0:  # a negative association with the true class is due to chance
            return cls(0.0, np.zeros(len(proportions)))
        # A class that was never held out gets its expected constant, plus the others' mean offset.
        fitted_constants = parameters[1:]
        constants = slope * proportions - np.log(proportions)
        constants += np.mean(fitted_constants - constants[held_out_classes])
        constants[held_out_classes] = fitted_constants
        return cls(float(slope), constants)

    def __call__(self, outputs: Matrix) -> Matrix:
        """Return the log likelihoods for `outputs`, of shape (n_classes, n_rows).

        Parameters
        ----------
        outputs : of shape (n_classes, n_rows)
            The model's outputs.
        """
        return self.slope * outputs + self.constants[:, None]


def _fit_logistic(outputs: Matrix, labels: Indices, weights: Vector, proportions: Vector) -> Vector:
    """Return the slope followed by the constants, by Newton's method with step halving."""
    n_classes = len(proportions)
    priors = (proportions / proportions.sum())[:, None]
    is_true_class = np.arange(n_classes)[:, None] == labels
    # Smoothing the targets toward the priors keeps the slope finite if no row is misclassified.
    targets = (weights.sum() * is_true_class + priors) / (weights.sum() + 1) * weights
    target_sums = np.append(np.vdot(targets, outputs), targets.sum(axis=1))
    penalty = np.append(1e-100, np.full(n_classes, _PENALTY))

    def compute_loss(parameters: Vector) -> tuple[float, Matrix]:
        """Return the penalised log loss and the probabilities, of shape (n_classes, n_rows)."""
        logits = parameters[0] * outputs + (parameters[1:, None] + np.log(priors))
        max_logits = logits.max(axis=0)
        probabilities = softmax(logits)
        log_normalizers = max_logits - np.log(probabilities.max(axis=0))
        loss = weights @ log_normalizers - target_sums @ parameters + penalty @ parameters**2 / 2
        return loss, probabilities

    parameters = np.zeros(n_classes + 1)
    loss, probabilities = compute_loss(parameters)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        weighted = probabilities * weights
        centered_outputs = outputs - np.einsum("kn,kn->n", probabilities, outputs)
        expected_sums = np.append(np.vdot(weighted, outputs), weighted.sum(axis=1))
        gradient = expected_sums - target_sums + penalty * parameters
        hessian = np.diag(penalty + np.append(0, expected_sums[1:]))
        hessian[1:, 1:] -= weighted @ probabilities.T
        weighted *= centered_outputs
        hessian[0, 1:] = hessian[1:, 0] = weighted.sum(axis=1)
        hessian[0, 0] += np.vdot(weighted, centered_outputs)
        step = np.linalg.solve(hessian, gradient)
        if not gradient @ step > _MIN_NEWTON_DECREMENT:  # negated, so that NaN also ends the loop
            break
        max_loss = loss + 1e-9 * abs(loss)
        loss, probabilities = compute_loss(parameters - step)
        while not loss <= max_loss:
            step /= 2
            loss, probabilities = compute_loss(parameters - step)
        parameters = parameters - step
    return parameters
