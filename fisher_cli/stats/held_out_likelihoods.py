"""The held-out log likelihoods of linear and quadratic models in the inner folds."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fisher_cli.records import replace
from fisher_cli.stats.arrays import Indices, Matrix
from fisher_cli.stats.conditional import has_missing_values
from fisher_cli.stats.cross_validation import MapFunction
from fisher_cli.stats.discriminant import LinearDiscriminant
from fisher_cli.stats.exceptions import NoSolutionError
from fisher_cli.stats.held_out import compute_class_distances, compute_within_std
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.imputer import Imputer
from fisher_cli.stats.inner_folds import InnerFolds
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.pooled import is_dof_insufficient
from fisher_cli.stats.screening import get_screened_count
from fisher_cli.stats.selection import find_top_ranked_indices
from fisher_cli.stats.shrinkage import (
    SHRINKAGE_GRID,
    compute_shrinkage_path,
    select_shrinkage,
    should_select_shrinkage,
)
from fisher_cli.stats.solver import PriorsAndCosts, Solution, solve


class Likelihoods(NamedTuple):
    """The uncalibrated predictions for the held-out rows.

    Attributes
    ----------
    log_likelihoods : of shape (n_classes, n_rows).
    predicted : of shape (n_rows,), the predicted classes, or None if the posteriors decide.
    has_few_units : whether the probabilities of any fold's model are overconfident.
    """

    log_likelihoods: Matrix
    predicted: Indices | None
    has_few_units: bool


class LinearScores(NamedTuple):
    """The results for the held-out rows under the pooled covariance.

    Attributes
    ----------
    log_likelihoods : of shape (n_shrinkages, n_classes, n_rows).
    distances : of shape (n_classes, n_rows), from `compute_class_distances`.
    """

    log_likelihoods: Matrix
    distances: Matrix


class HeldOutLikelihoods:
    """Fits a model without each inner fold, and scores the rows of that fold.

    Parameters
    ----------
    inner_folds
        The training rows and their folds.
    priors_and_costs
        Those of every fold's model.
    map_function
        Applies a function to the folds, possibly in parallel.
    """

    def __init__(
        self,
        inner_folds: InnerFolds,
        priors_and_costs: PriorsAndCosts,
        map_function: MapFunction = map,
    ) -> None:
        self._inner_folds = inner_folds
        self._priors_and_costs = priors_and_costs
        self._map_function = map_function
        self._cached_moments: list[Moments] = []

    def cache_moments(
        self, candidates: Sequence[Hyperparameters], map_function: MapFunction = map
    ) -> None:
        """Keep each fold's training moments, for a search over many models.

        Parameters
        ----------
        candidates
            The hyperparameters of the models. Those that are screened need no such moments.
        map_function
            Applies a function to the folds, possibly in parallel.
        """
        candidates = [each for each in candidates if self._get_screened_count(each) is None]
        by_class = any(candidate.needs_class_scatters for candidate in candidates)
        if not candidates:
            return
        if self._cached_moments and (self._cached_moments[0].by_class or not by_class):
            return
        folds = range(len(self._inner_folds.indices_by_fold))
        self._cached_moments = list(
            map_function(lambda fold: self._compute_training_moments(fold, by_class), folds)
        )

    def predict(
        self, hyperparameters: Hyperparameters, selected_shrinkage: float | None = None
    ) -> Likelihoods:
        """Cross-validate one model.

        Parameters
        ----------
        hyperparameters
            Those of the model.
        selected_shrinkage
            As for `solve`.
        """
        log_likelihoods, predicted, has_few_units = self._cross_validate(
            self._predict_rows, hyperparameters, selected_shrinkage
        )
        return Likelihoods(log_likelihoods, predicted, bool(has_few_units.any()))

    def predict_tuned(self, hyperparameters: Hyperparameters) -> Likelihoods:
        """Cross-validate one model, at the shrinkage that tuning would select if it is linear.

        A model that selects features keeps the formula's shrinkage, which is quicker and ranks
        such models as well.

        Parameters
        ----------
        hyperparameters
            Those of the model.
        """
        is_linear_bayes = hyperparameters.pooling == 1 and hyperparameters.threshold == "bayes"
        if hyperparameters.selection or not (is_linear_bayes and self._may_select_shrinkage):
            return self.predict(hyperparameters)

        def score_fold(x: Matrix, solution: Solution | None) -> Sequence[NDArray[Any]]:
            if solution is not None and should_select_shrinkage(solution, hyperparameters):
                path = compute_shrinkage_path(solution, x)
                return path, np.ones(len(x), bool), np.full(len(x), solution.pooled.shrinkage)
            log_likelihoods, _, has_few_units = self._predict_rows(x, solution)
            path = np.broadcast_to(log_likelihoods, (len(SHRINKAGE_GRID), *log_likelihoods.shape))
            return path, has_few_units, np.zeros(len(x))

        path, has_few_units, oas_estimates = self._cross_validate(score_fold, hyperparameters)
        index = 0
        if oas_estimates.any():
            priors = self._priors_and_costs.priors
            targets = self._inner_folds.create_targets(priors)
            index = select_shrinkage(path, priors, targets, float(oas_estimates.mean()))
        return Likelihoods(path[index], None, bool(has_few_units.any()))

    def score_linear(self, hyperparameters: Hyperparameters, *, with_path: bool) -> LinearScores:
        """Cross-validate the linear form of a model, on rows with no missing values.

        Parameters
        ----------
        hyperparameters
            Those of the model. Its `pooling` is ignored.
        with_path
            Whether to score every value of `SHRINKAGE_GRID`, and not only the model's.
        """

        def score_fold(x: Matrix, solution: Solution | None) -> Sequence[NDArray[Any]]:
            if solution is None:
                n_shrinkages = len(SHRINKAGE_GRID) if with_path else 1
                shape = (self._inner_folds.n_classes, len(x))
                return np.zeros((n_shrinkages, *shape)), np.ones(shape)
            classifier = solution.classifier
            distances = compute_class_distances(x, classifier, compute_within_std(solution.moments))
            if with_path:
                return compute_shrinkage_path(solution, x), distances
            return LinearDiscriminant().compute_log_likelihoods(classifier, x)[None], distances

        linear_hyperparameters = replace(hyperparameters, pooling=1.0)
        return LinearScores(*self._cross_validate(score_fold, linear_hyperparameters))

    @cached_property
    def _may_select_shrinkage(self) -> bool:
        """Whether the rows may be too few, and are complete, as a shrinkage path needs."""
        inner_folds = self._inner_folds
        x = inner_folds.x
        unit_count = len(x) if inner_folds.unit_counts is None else inner_folds.unit_counts.sum()
        residual_dof = unit_count - inner_folds.n_classes
        return is_dof_insufficient(residual_dof, x.shape[1]) and not has_missing_values(x)

    def _predict_rows(self, x: Matrix, solution: Solution | None) -> Sequence[NDArray[Any]]:
        """Return the fields of `Likelihoods`, each with a value for every row of `x`."""
        priors = self._priors_and_costs.priors
        if solution is None:
            predicted = np.full(len(x), priors.argmax())
            return np.zeros((len(priors), len(x))), predicted, np.zeros(len(x), bool)
        predicted, log_posteriors = Imputer.from_solution(solution).predict(x)
        log_likelihoods = np.nan_to_num(log_posteriors - np.log(priors)[:, None])
        return log_likelihoods, predicted, np.full(len(x), solution.has_few_units)

    def _cross_validate(
        self,
        score_fold: Callable[[Matrix, Solution | None], Sequence[NDArray[Any]]],
        hyperparameters: Hyperparameters,
        selected_shrinkage: float | None = None,
    ) -> tuple[NDArray[Any], ...]:
        """Assemble the arrays of `score_fold`, which gets None if a fold has no solution."""
        x = self._inner_folds.x
        by_class = hyperparameters.needs_class_scatters
        screened_count = self._get_screened_count(hyperparameters)

        def predict_fold(fold: int, row_indices: Indices) -> Sequence[NDArray[Any]]:
            features = np.arange(x.shape[1])
            if screened_count and (ranking_scores := self._inner_folds.ranking_scores):
                features = find_top_ranked_indices(ranking_scores[fold], screened_count)
                moments = self._compute_training_moments(fold, by_class, features)
            elif self._cached_moments:
                moments = self._cached_moments[fold]
            else:
                moments = self._compute_training_moments(fold, by_class)
            try:
                solution = solve(
                    moments,
                    self._priors_and_costs,
                    hyperparameters,
                    selected_shrinkage,
                    screened_count and x.shape[1],
                )
            except NoSolutionError:
                return score_fold(x[row_indices], None)
            return score_fold(
                x[np.ix_(row_indices, features[solution.selected_features])], solution
            )

        return self._inner_folds.predict_held_out(predict_fold, self._map_function)

    def _get_screened_count(self, hyperparameters: Hyperparameters) -> int | None:
        inner_folds = self._inner_folds
        count = get_screened_count(hyperparameters, inner_folds.x.shape[1])
        return count if count and inner_folds.ranking_scores else None

    def _compute_training_moments(
        self, fold: int, by_class: bool, features: Indices | None = None
    ) -> Moments:
        inner_folds = self._inner_folds
        row_indices = inner_folds.get_training_indices(inner_folds.indices_by_fold[fold])
        return inner_folds.compute_moments(row_indices, by_class, features)
