"""The stability of a feature selection, and its held-out error by the number of features."""

from collections.abc import Sequence

import numpy as np

from fisher_cli.evaluation.permutations import LabelPermuter
from fisher_cli.evaluation.results import ErrorCurve, FeatureStability, Stability
from fisher_cli.execution.workers import Workers
from fisher_cli.model.row_hashes import hash_labelled_rows
from fisher_cli.options import FitOptions
from fisher_cli.records import replace
from fisher_cli.stats import inference
from fisher_cli.stats.arrays import Mask, Vector
from fisher_cli.stats.fisher import compute_degrees_of_freedom
from fisher_cli.stats.selection import compute_candidate_lambdas
from fisher_cli.stats.solver import PriorsAndCosts, Solution
from fisher_cli.stats.stability import HALF_SAMPLE_COUNT, HalfSampler, estimate_permutation_q_values
from fisher_cli.stats.stepwise import get_max_step_count
from fisher_cli.training.hyperparameters import build_hyperparameters
from fisher_cli.training.rows_in_folds import RowsInFolds
lazy from fisher_cli.training.search import evaluate_gaussian_models

# A stable feature is selected at least this often, and is also significant at this level. Frequency
# alone is no evidence where most candidates must be selected, or where rows are very few.
MIN_STABLE_FREQUENCY = 0.5
MAX_STABLE_Q_VALUE = 0.01
_FEATURE_COUNTS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1_000, 2_000, 5_000)
# For a slow method, the curve ends at twice the model's number of features, or else at this.
_MIN_CURVE_LENGTH = 20


def assess_stability(
    solution: Solution, options: FitOptions, sample: RowsInFolds, workers: Workers
) -> Stability:
    """Repeat the selection of `options`, which gave `solution`, in half-samples of `sample`."""
    workers.report_progress("Resampling the selection")
    half_sampler = _create_half_sampler(sample)
    frequencies = half_sampler.compute_selection_frequencies(
        build_hyperparameters(options), sample.options.seed, workers.map
    )
    moments = solution.candidate_moments
    dof = compute_degrees_of_freedom(moments.unit_counts)
    lambdas = compute_candidate_lambdas(moments)
    q_values = inference.compute_q_values(lambdas, len(moments.counts), dof)
    is_selected = np.isin(np.arange(len(lambdas)), solution.selected_features)
    is_frequent = is_selected & (frequencies >= MIN_STABLE_FREQUENCY)
    is_stable = is_frequent & (q_values <= MAX_STABLE_Q_VALUE)
    if is_stable.any() and half_sampler.units is not None:
        permutation_q_values = _estimate_permutation_q_values(half_sampler, sample, workers)
        is_stable &= permutation_q_values <= MAX_STABLE_Q_VALUE
    if not solution.has_too_few_rows:
        is_stable |= is_frequent & _find_significant_entries(solution, dof)
    names = sample.labelled_moments.model_features[0].feature_names
    features = [
        FeatureStability(
            feature=names[j],
            frequency=float(frequencies[j]),
            q=float(q_values[j]),
            is_selected=bool(is_selected[j]),
            is_stable=bool(is_stable[j]),
        )
        for j in np.lexsort([lambdas, -frequencies, ~is_stable]).tolist()
        if frequencies[j] or is_selected[j]
    ]
    return Stability(
        half_sample_count=HALF_SAMPLE_COUNT,
        row_count=len(sample.batch),
        candidate_count=len(names),
        min_frequency=MIN_STABLE_FREQUENCY,
        max_q=MAX_STABLE_Q_VALUE,
        features=features,
    )


def _create_half_sampler(sample: RowsInFolds) -> HalfSampler:
    labelled_moments = sample.labelled_moments
    inner_folds = sample.inner_folds
    batch = sample.batch
    has_counts = batch.weights is not None and batch.sum_weights().is_integer
    are_observations_independent = not (labelled_moments.unit_fractions or batch.identifiers)
    effective_counts = labelled_moments.moments.with_effective_weights().counts
    weights = np.ones(len(batch)) if batch.weights is None else batch.weights
    units = sample.blocks if sample.options.blocked else sample.units
    return HalfSampler(
        x=sample.impute_means(inner_folds.x),
        labels=inner_folds.labels,
        weights=weights if inner_folds.weights is None or has_counts else inner_folds.weights,
        units=None if has_counts and are_observations_independent else units,
        unit_fractions=labelled_moments.unit_counts / effective_counts,
    )


def _estimate_permutation_q_values(
    half_sampler: HalfSampler, sample: RowsInFolds, workers: Workers
) -> Vector:
    """Return q-values that do not assume normality, from permutations among the sampling units."""
    batch = sample.batch
    labels = half_sampler.labels
    distinct_rows = sample.units
    groups = np.ones(len(batch), np.intp)
    if batch.identifiers:
        groups = sample.units
        distinct_rows = hash_labelled_rows(batch, sample.labelled_moments.encoder, labels).view(
            np.intp
        )
    permuter = LabelPermuter.from_keys(labels, distinct_rows, groups, half_sampler.weights)
    rng = np.random.default_rng(sample.options.seed)
    return estimate_permutation_q_values(
        half_sampler.x,
        labels,
        half_sampler.weights,
        lambda: permuter.permute_labels(rng),
        workers.map,
    )


def _find_significant_entries(solution: Solution, dof: float) -> Mask:
    """Return the candidates whose F to enter is significant, after Bonferroni's correction.

    Stepwise selection can enter a feature that only cancels noise in others, and so has no
    univariate difference.
    """
    moments = solution.candidate_moments
    is_significant = np.zeros(moments.n_features, bool)
    for index, step in enumerate(solution.selection.steps if solution.selection else ()):
        p_value = inference.run_f_test(step.f_to_enter, len(moments.counts), dof - index)["p"]
        feature_index = solution.selected_features[step.feature_index]
        is_significant[feature_index] = p_value * moments.n_features <= MAX_STABLE_Q_VALUE
    return is_significant


def compute_error_curve(
    solution: Solution,
    options: FitOptions,
    sample: RowsInFolds,
    priors_and_costs: PriorsAndCosts,
    workers: Workers,
) -> ErrorCurve | None:
    """Cross-validate the selection of `options` at many sizes, on the inner folds of `sample`."""
    if not sample.has_two_held_out_classes:
        return None
    counts = _list_feature_counts(solution, options)
    if not isinstance(options.threshold, str):  # a number applies only to the model's own w
        options = replace(options, threshold="bayes")
    candidates = [
        replace(options, select=count)
        if options.select
        else replace(options, max_features=count, min_features=count)
        for count in counts
    ]
    inner_folds = sample.inner_folds
    weights = inner_folds.held_out_weights
    error_rates = [
        float(np.average(trial.predictions.classes != inner_folds.held_out_labels, weights=weights))
        for trial in evaluate_gaussian_models(sample, priors_and_costs, candidates, workers)
    ]
    class_weights: Vector = np.bincount(inner_folds.held_out_labels, weights)
    return ErrorCurve(
        feature_counts=counts,
        error_rates=error_rates,
        baseline_error_rate=float(1 - class_weights.max() / class_weights.sum()),
        unit_count=float(inner_folds.create_targets(priors_and_costs.priors).weights.sum()),
        selected_count=len(solution.selected_features),
    )


def _list_feature_counts(solution: Solution, options: FitOptions) -> Sequence[int]:
    selected_count = len(solution.selected_features)
    max_count = solution.candidate_moments.n_features
    if options.is_stepwise or options.needs_class_scatters:
        max_count = min(max_count, max(2 * selected_count, _MIN_CURVE_LENGTH))
    if options.is_stepwise:
        max_count = min(max_count, get_max_step_count(solution.candidate_moments))
    smaller_counts = (count for count in _FEATURE_COUNTS if count < max_count)
    return sorted({*smaller_counts, selected_count, max_count})
