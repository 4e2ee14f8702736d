"""Selecting among candidate models by cross-validation on the inner folds."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice, product
from operator import attrgetter

import numpy as np

from fisher_cli.execution.workers import Workers
from fisher_cli.model.search_result import Candidate, SearchResult
from fisher_cli.options import GAUSSIAN_HYPERPARAMETERS, FitOptions
from fisher_cli.options.preprocessing import PreprocessingSteps, format_steps
from fisher_cli.records import replace
from fisher_cli.stats.classifier import UNCALIBRATED
from fisher_cli.stats.held_out_likelihoods import HeldOutLikelihoods
from fisher_cli.stats.solver import PriorsAndCosts
from fisher_cli.stats.tuning import fit_held_out_calibration
from fisher_cli.training.auto_candidates import AutoCandidates, is_wide
from fisher_cli.training.criterion import SelectionCriterion, Trial
from fisher_cli.training.hyperparameters import build_hyperparameters
from fisher_cli.training.rows_in_folds import RowsInFolds
lazy from fisher_cli.stats.kernel_solver import KernelFolds, cross_validate

# The default candidates, for the options that the user does not give.
_POOLINGS = (1.0, 0.7, 0.3, 0.05)
_SHRINKAGES = (0.0, 0.1, 0.4)
_RIDGES = (0.0001, 0.001, 0.01, 0.1, 1.0, 10.0)
_BANDWIDTHS = (8.0, 5.6, 4.0, 2.8, 2.0, 1.4, 1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.09, 0.06)
_INITIAL_BANDWIDTHS = (2.0, 1.0, 0.5)
_LANDMARK_COUNTS = (500, 1_000, 1_800)
# With fewer rows, the largest landmark count takes most of the time and gains little.
_MIN_ROWS_FOR_MAX_LANDMARKS = 10_000
# More landmarks are tried only if the last increase multiplied the log loss by less than this.
_MAX_LOG_LOSS_RATIO = 0.96
# Above this value of n_classes × n_features × rank², a covariance for each class is too slow.
_MAX_OPERATION_COUNT = 3e8
# The same with more features than rows, where it seldom helps.
_MAX_WIDE_OPERATION_COUNT = 3e7
# The standard errors by which the best candidate must beat a preferred one. It is the best of
# dozens, so one standard error often arises by chance. But the log loss on a wide table of markers
# is less noisy than an error count, and a wrong choice among those candidates costs little.
_MARGIN = 2
_MARKER_MARGIN = 1

_get_sort_key = attrgetter("sort_key")


def search_hyperparameters(
    sample: RowsInFolds, priors_and_costs: PriorsAndCosts, options: FitOptions, workers: Workers
) -> tuple[FitOptions, SearchResult]:
    """Return the options of the selected candidate, and the scores of all candidates.

    The best candidate is selected or, with `options.auto`, the most preferred finalist that is
    not significantly worse.
    """
    is_wide_auto = options.auto and is_wide(sample.labelled_moments)
    metric = options.optimize or ("log_loss" if is_wide_auto else "cost")
    criterion = SelectionCriterion(metric, sample, priors_and_costs)
    search = _Search(criterion, workers)
    if options.kernel:
        selected = search.search_kernels(options)
    elif options.auto:
        selected = _search_all_families(search, criterion, options)
    else:
        selected = search.search_gaussian_models(_expand_grid(options))
    flags = [candidate.flags for candidate in search.candidates]
    selected_index = flags.index(selected.options.format_method_flags())
    result = SearchResult(criterion.metric, tuple(search.candidates), selected_index)
    return selected.options, result


def _search_all_families(
    search: _Search, criterion: SelectionCriterion, options: FitOptions
) -> Trial:
    """Return the trial that `--auto` selects."""
    sample = criterion.sample
    auto_candidates = AutoCandidates.from_sample(options, sample)
    margin = _MARKER_MARGIN if auto_candidates.is_wide_non_spectral else _MARGIN
    linear = _select_preferred(
        criterion, search.search_linear_models(options, auto_candidates), margin
    )
    others = []
    if regularised_grid := _build_regularised_grid(options, sample):
        others.append(search.search_gaussian_models(regularised_grid, "regularised"))
    if not options.reduction_option:
        others.append(search.search_kernels(options))
    finalists = [linear, *others]
    if criterion.metric == "log_loss" and not options.optimize:
        # A kernel's calibration has more parameters, so with few rows its log loss is optimistic.
        # A model must therefore win in the expected cost too.
        others = [
            trial for trial in others if criterion.is_significantly_worse(linear, trial, _MARGIN)
        ]
        criterion = replace(criterion, metric="cost")
        finalists = list(map(criterion.rescore_trial, [linear, *others]))
    return _select_preferred(criterion, finalists, _MARGIN)


def _select_preferred(
    criterion: SelectionCriterion, trials: Sequence[Trial], margin: float
) -> Trial:
    """Return the first of `trials` that the best does not beat by `margin` standard errors."""
    best = min(trials, key=_get_sort_key)
    return next(each for each in trials if not criterion.is_significantly_worse(each, best, margin))


def evaluate_gaussian_models(
    sample: RowsInFolds,
    priors_and_costs: PriorsAndCosts,
    candidates: Sequence[FitOptions],
    workers: Workers,
) -> list[Trial]:
    """Cross-validate each of `candidates` on the inner folds of `sample`, as it is preprocessed."""
    search = _Search(SelectionCriterion("cost", sample, priors_and_costs), workers)
    return list(search.evaluate_gaussian_models(candidates))


def _expand_grid(options: FitOptions, **overrides: Sequence[float]) -> list[FitOptions]:
    """Return each combination of the Gaussian candidates in `overrides`, or else in `options`."""
    grid = {name: options.get_candidates(name) for name in GAUSSIAN_HYPERPARAMETERS} | overrides
    grid = {name: candidates for name, candidates in grid.items() if candidates}
    return [
        options.with_hyperparameters(**dict(zip(grid, values, strict=True)))
        for values in product(*grid.values())
    ]


def _build_regularised_grid(options: FitOptions, sample: RowsInFolds) -> list[FitOptions]:
    n_rows, n_features = sample.inner_folds.x.shape
    operation_count = sample.inner_folds.n_classes * n_features * min(n_rows, n_features) ** 2
    default_poolings = _POOLINGS[:1] if operation_count > _MAX_OPERATION_COUNT else _POOLINGS
    has_candidates = options.get_candidates("pooling") or options.get_candidates("shrinkage")
    is_default_wide = n_features > n_rows and not (options.reduction_option or has_candidates)
    if is_default_wide and operation_count > _MAX_WIDE_OPERATION_COUNT:
        return []
    return _expand_grid(
        options,
        pooling=options.get_candidates("pooling") or default_poolings,
        shrinkage=options.get_candidates("shrinkage") or _SHRINKAGES,
    )


class _Search:
    """Evaluates candidate models, and records the score of each in `candidates`."""

    def __init__(self, criterion: SelectionCriterion, workers: Workers) -> None:
        self.candidates: list[Candidate] = []
        self._criterion = criterion
        self._workers = workers
        self._sample = criterion.sample
        self._likelihoods = HeldOutLikelihoods(
            criterion.sample.inner_folds, criterion.priors_and_costs
        )

    def search_gaussian_models(
        self, candidates: Sequence[FitOptions], family: str | None = None
    ) -> Trial:
        """Return the best of the linear or regularised `candidates`, listed under `family`."""
        self._workers.report_progress(f"Trying {family or 'candidate'} models")
        return self._record_and_select_best(self.evaluate_gaussian_models(candidates), family)

    def search_linear_models(
        self, options: FitOptions, auto_candidates: AutoCandidates
    ) -> list[Trial]:
        """Return the linear finalists of `--auto`, in order of preference.

        The default is first, and then the best preprocessing for each number of features. More
        features are preferred, since the errors of a short list vary more between samples.
        """
        grid = _expand_grid(options, pooling=(), shrinkage=())
        full_trials = []
        trials_by_count: dict[int, list[Trial]] = {}
        for steps, counts in auto_candidates.counts_by_steps.items():
            self._workers.report_progress(f"Trying linear models {format_steps(steps)}".strip())
            candidates = [*grid, *(replace(grid[0], select=count) for count in counts)]
            candidates = [replace(candidate, added_steps=steps) for candidate in candidates]
            trials = iter(self.evaluate_gaussian_models(candidates, steps))
            family = "preprocessed" if steps else None
            full_trials.append(self._record_and_select_best(islice(trials, len(grid)), family))
            for count, trial in zip(counts, trials, strict=True):
                trials_by_count.setdefault(count, []).append(self._record_trial(trial, "selection"))
        groups = [full_trials[:1], full_trials[1:], *trials_by_count.values()]
        return [min(group, key=_get_sort_key) for group in groups if group]

    def evaluate_gaussian_models(
        self, candidates: Sequence[FitOptions], steps: PreprocessingSteps = ()
    ) -> Iterable[Trial]:
        """Return the trial of each of `candidates`, on the sample after the further `steps`."""
        likelihoods = self._likelihoods
        if steps:
            inner_folds = self._sample.preprocess_inner_folds(steps)
            likelihoods = HeldOutLikelihoods(inner_folds, self._criterion.priors_and_costs)
        likelihoods.cache_moments(list(map(build_hyperparameters, candidates)), self._workers.map)
        return self._workers.map(partial(self._evaluate_gaussian_model, likelihoods), candidates)

    def search_kernels(self, options: FitOptions) -> Trial:
        """Find the bandwidth and ridge with few landmarks, and then add more while that helps."""
        initial_count, *larger_counts = self._get_landmark_counts(options)
        best = self._search_bandwidths(options, initial_count)
        for landmark_count in larger_counts:
            bandwidths, ridges = _get_neighboring_candidates(options, best.options)
            trials = [
                self._evaluate_kernel(options, landmark_count, bandwidth, ridges)
                for bandwidth in bandwidths
            ]
            log_loss = min(trial.log_loss for trial in trials)
            has_improved = log_loss < _MAX_LOG_LOSS_RATIO * best.log_loss
            best = min(best, *trials, key=_get_sort_key)
            if not (has_improved or options.get_candidates("landmarks")):
                break
        return best

    def _evaluate_gaussian_model(
        self, likelihoods: HeldOutLikelihoods, options: FitOptions
    ) -> Trial:
        hyperparameters = build_hyperparameters(options)
        log_likelihoods, predicted, has_few_units = likelihoods.predict_tuned(hyperparameters)
        calibration = UNCALIBRATED
        if hyperparameters.should_calibrate(has_few_units):  # as the final model will be
            priors = self._criterion.priors_and_costs.priors
            calibration = fit_held_out_calibration(
                log_likelihoods, self._sample.inner_folds, priors, hyperparameters
            )
        return self._criterion.evaluate_candidate(
            options,
            log_likelihoods,
            predicted=None if options.threshold == "bayes" else predicted,
            calibration=calibration,
        )

    def _get_landmark_counts(self, options: FitOptions) -> list[int]:
        """Return the candidate counts in ascending order, limited to the distinct rows."""
        distinct_count = len(self._sample.distinct_indices)
        is_large = distinct_count >= _MIN_ROWS_FOR_MAX_LANDMARKS
        default_counts = _LANDMARK_COUNTS if is_large else _LANDMARK_COUNTS[:-1]
        counts = options.get_candidates("landmarks") or default_counts
        return sorted({min(count, distinct_count) for count in counts})

    def _search_bandwidths(self, options: FitOptions, landmark_count: int) -> Trial:
        """Return the best kernel. The default bandwidths extend while the best is an extreme."""
        ridges = options.get_candidates("ridge") or _RIDGES

        def evaluate_bandwidth(bandwidth: float) -> Trial:
            return self._evaluate_kernel(options, landmark_count, bandwidth, ridges)

        if requested_bandwidths := options.get_candidates("bandwidth"):
            return min(map(evaluate_bandwidth, requested_bandwidths), key=_get_sort_key)
        bandwidths = list(_INITIAL_BANDWIDTHS)
        best = min(map(evaluate_bandwidth, bandwidths), key=_get_sort_key)
        while bandwidth := _find_next_bandwidth(best.options.bandwidth, bandwidths):
            bandwidths.append(bandwidth)
            best = min(best, evaluate_bandwidth(bandwidth), key=_get_sort_key)
        return best

    def _evaluate_kernel(
        self, options: FitOptions, landmark_count: int, bandwidth: float, ridges: Sequence[float]
    ) -> Trial:
        """Return the trial of the best of `ridges`."""

        def evaluate_ridge(kernel_folds: KernelFolds) -> Trial:
            candidate = options.with_hyperparameters(
                kernel=True, bandwidth=bandwidth, landmarks=landmark_count, ridge=kernel_folds.ridge
            )
            return self._criterion.evaluate_candidate(candidate, kernel_folds.log_likelihoods)

        self._workers.report_progress(
            f"Trying a kernel: {landmark_count:,} landmarks, bandwidth {bandwidth:g}"
        )
        landmarks = self._sample.select_landmarks(landmark_count, bandwidth)
        by_ridge, _ = cross_validate(self._sample.inner_folds, landmarks, ridges, self._workers.map)
        return self._record_and_select_best(self._workers.map(evaluate_ridge, by_ridge), "kernel")

    def _record_and_select_best(self, trials: Iterable[Trial], family: str | None) -> Trial:
        """Record the score of each of `trials`, and keep only the best one's predictions."""
        return min((self._record_trial(trial, family) for trial in trials), key=_get_sort_key)

    def _record_trial(self, trial: Trial, family: str | None) -> Trial:
        default_family = "regularised" if trial.options.needs_class_scatters else "linear"
        flags = trial.options.format_method_flags()
        self.candidates.append(Candidate(family or default_family, flags, trial.score))
        return trial


def _find_next_bandwidth(best_bandwidth: float | None, bandwidths: Sequence[float]) -> float | None:
    """Return the next bandwidth outward, if `best_bandwidth` is an extreme of `bandwidths`."""
    if best_bandwidth == max(bandwidths):
        index = _BANDWIDTHS.index(best_bandwidth) - 2
    elif best_bandwidth == min(bandwidths):
        index = _BANDWIDTHS.index(best_bandwidth) + 2
    else:
        return None
    return _BANDWIDTHS[index] if 0 <= index < len(_BANDWIDTHS) else None


def _get_neighboring_candidates(
    options: FitOptions, best_options: FitOptions
) -> tuple[Sequence[float], Sequence[float]]:
    """Return the bandwidths and ridges in `options`, or else the defaults near `best_options`."""
    assert best_options.bandwidth and best_options.ridge
    bandwidths = options.get_candidates("bandwidth")
    if not bandwidths:
        index = _BANDWIDTHS.index(best_options.bandwidth)
        bandwidths = _BANDWIDTHS[index : index + 2]  # more landmarks support a narrower kernel
    ridges = options.get_candidates("ridge") or [
        ridge for ridge in _RIDGES if abs(np.log10(ridge / best_options.ridge)) < 1.5
    ]
    return bandwidths, ridges
