"""Feature selection from the moments: by a univariate ranking, or forward stepwise."""

import numpy as np

from fisher_cli.records import Record, replace
from fisher_cli.stats.arrays import Indices, Matrix, Vector, divide_safely
from fisher_cli.stats.covariance import VARIANCE_FLOOR
from fisher_cli.stats.exceptions import EmptySelectionError
from fisher_cli.stats.hyperparameters import Hyperparameters, SelectionMethod
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.stepwise import SelectionStep, select_forward


class Selection(Record):
    """How a model's features were selected from the candidates.

    Attributes
    ----------
    method : "ranking" or "stepwise".
    steps : the steps of stepwise selection, indexed among the selected features.
    rejected_lambdas : of shape (n_candidates − n_features,), the univariate Wilks' lambda of each
        other candidate, in ascending order. A correction for multiple testing needs them. None in
        a model file of an earlier release.
    """

    method: SelectionMethod
    steps: tuple[SelectionStep, ...] = ()
    rejected_lambdas: Vector | None = None


def select_features(
    moments: Moments, hyperparameters: Hyperparameters
) -> tuple[Indices, tuple[SelectionStep, ...]]:
    """Return the ascending indices of the selected features, and any steps indexed among them.

    Parameters
    ----------
    moments
        The moments of every candidate feature, with effective weights.
    hyperparameters
        The method and its limits. With no method, every feature is selected.

    Raises
    ------
    EmptySelectionError
        If no feature qualifies.
    """
    max_features = hyperparameters.max_features
    if hyperparameters.selection is None:
        return np.arange(moments.n_features), ()
    if hyperparameters.selection == "ranking":
        return select_top_ranked(moments, max_features or moments.n_features), ()
    steps = select_forward(moments, max_features, hyperparameters.min_features)
    if not steps:
        raise EmptySelectionError
    feature_indices = sorted(step.feature_index for step in steps)
    reindexed_steps = tuple(
        replace(step, feature_index=feature_indices.index(step.feature_index)) for step in steps
    )
    return np.array(feature_indices), reindexed_steps


def select_top_ranked(moments: Moments, count: int) -> Indices:
    """Take the best remaining feature for each class in turn, by its t statistic against the rest.

    A single ranking by F can spend every feature on the most distinct class. With two classes,
    the rankings are the same. Within a turn, the feature with the higher F comes first.

    Parameters
    ----------
    moments
        The moments of every candidate feature.
    count
        The number of features to select. Constant features are never selected.

    Returns
    -------
    feature_indices : of shape (n_selected_features,)
        In ascending order.
    """
    varying_indices = np.flatnonzero(moments.compute_total_std())
    if count >= len(varying_indices):
        return varying_indices
    between_squares = moments.between_factor[:, varying_indices] ** 2
    within_squares = moments.scatter.get_diagonal()[varying_indices]
    total_squares = within_squares + between_squares.sum(axis=0)
    scores = compute_ranking_scores(between_squares, within_squares, total_squares)
    return varying_indices[find_top_ranked_indices(scores, count)]


def compute_ranking_scores(
    between_squares: Matrix, within_squares: Vector, total_squares: Vector
) -> Matrix:
    """Return the score of each feature for each class, of shape (n_classes, n_features).

    Parameters
    ----------
    between_squares : of shape (n_classes, n_features)
        Each class's term of the between-class sum of squares.
    within_squares : of shape (n_features,)
        The within-class sums of squares.
    total_squares : of shape (n_features,)
        The sums from which those were computed, which set a floor above their rounding error.
    """
    return divide_safely(between_squares, within_squares + VARIANCE_FLOOR * total_squares)


def find_top_ranked_indices(scores: Matrix, count: int) -> Indices:
    """Return the ascending indices of the first `count` features, round-robin by class.

    Parameters
    ----------
    scores : of shape (n_classes, n_features)
        The result of `compute_ranking_scores`.
    count
        At most n_features.
    """
    # Single precision makes equal features tie, whatever the order in which rows were summed.
    scores = scores.astype(np.float32)
    ranks = np.full(scores.shape[1], count)
    for class_scores in scores:
        top_indices = np.flatnonzero(class_scores >= np.partition(class_scores, -count)[-count])
        top_indices = top_indices[np.argsort(-class_scores[top_indices], kind="stable")[:count]]
        ranks[top_indices] = np.minimum(ranks[top_indices], np.arange(count))
    ranked = np.flatnonzero(ranks < count)
    order = np.lexsort([-scores[:, ranked].sum(axis=0), ranks[ranked]])
    return np.sort(ranked[order[:count]])


def compute_candidate_lambdas(moments: Moments) -> Vector:
    """Return each feature's univariate Wilks' lambda, of shape (n_features,); 1 if it is constant.

    Parameters
    ----------
    moments
        The moments of every candidate feature.
    """
    lambdas: Vector = np.divide(
        moments.scatter.get_diagonal(),
        moments.compute_total_squares(),
        out=np.ones(moments.n_features),
        where=moments.compute_total_std() > 0,
    )
    return lambdas.clip(0, 1)
