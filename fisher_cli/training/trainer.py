"""Every step from moments and rows to a classifier. Cross-validation repeats all in each fold."""

from functools import partial

import numpy as np

from fisher_cli.data.batch import find_indices
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.dataset.imputation import recompute_moments, wrap_statistic
from fisher_cli.execution.workers import SerialWorkers, Workers
from fisher_cli.messages.text import Text
from fisher_cli.model.features import MISSING_LEVEL, FeatureEncoder
from fisher_cli.model.labelled_moments import LabelledMoments
from fisher_cli.model.row_hashes import hash_features
from fisher_cli.model.search_result import SearchResult
from fisher_cli.options import FitOptions, FoldOptions
from fisher_cli.options.preprocessing import PreprocessingSteps
from fisher_cli.records import Record, field, replace
from fisher_cli.stats.arrays import Matrix
from fisher_cli.stats.classifier import Classifier
from fisher_cli.stats.conditional import has_missing_values
from fisher_cli.stats.diagnostics import Diagnostics
from fisher_cli.stats.held_out import HeldOutScores
from fisher_cli.stats.hyperparameters import Hyperparameters
from fisher_cli.stats.kernel import KernelDiscriminant
from fisher_cli.stats.moments import Moments
from fisher_cli.stats.solver import PriorsAndCosts, Solution, require_variance, solve
from fisher_cli.training.errors import NoInformativeFeaturesError, translate_solver_errors
from fisher_cli.training.hyperparameters import build_hyperparameters
from fisher_cli.training.recall import validate_covariance_stability, validate_recall_sample_size
from fisher_cli.training.rows_in_folds import BLOCK_COUNT, RowsInFolds
lazy from fisher_cli.stats import kernel_held_out, kernel_solver
lazy from fisher_cli.stats.held_out_likelihoods import HeldOutLikelihoods
lazy from fisher_cli.stats.tuning import get_selected_shrinkage, tune_solution
lazy from fisher_cli.training.search import search_hyperparameters

# Above this value of rows times features, inner folds are solved sequentially to limit memory.
_MAX_PARALLEL_CELLS = 8_000_000
# Up to this value, a fold is solved too quickly for threads to help. The cut-off for a recall then
# comes from `BLOCK_COUNT` folds, whose models are closer to that of all the rows.
_MIN_PARALLEL_CELLS = 50_000
# Held-out rows times classes, which bounds the memory of tuning.
_MAX_HELD_OUT_CELLS = 1_000_000
# With fewer missing values in a text column, their level is too poorly estimated for new rows.
_MIN_MISSING_COUNT = 10


class TrainingResult(Record):
    """A classifier, with the intermediate results that its diagnostics and warnings need.

    Attributes
    ----------
    options : those of the model, after any search.
    labelled_moments : the moments of all candidate features, after any preprocessing that a
        search chose.
    encoder : encodes the features that `classifier` reads.
    classifier : the final model, with any calibration and cut-off.
    solution : the solver's result or, for a kernel model, only the moments of its features.
    held_out : the held-out scores of a kernel model, or of one that was tuned or calibrated.
    search_result : the candidates of any hyperparameter search.
    """

    options: FitOptions
    labelled_moments: LabelledMoments
    encoder: FeatureEncoder
    classifier: Classifier
    solution: Solution | Moments
    held_out: HeldOutScores | None
    search_result: SearchResult | None = None

    def compute_diagnostics(self) -> Diagnostics:
        """Return the statistics that are saved with the classifier."""
        if isinstance(self.solution, Solution):
            return Diagnostics.from_solution(self.solution, self.held_out)
        return Diagnostics.from_kernel_moments(self.solution, self.held_out)


class Trainer(Record):
    """Trains classifiers on one training set. The first level of a text column is its reference.

    Attributes
    ----------
    labelled_moments : the moments of the training rows.
    priors_and_costs : those of the classifier.
    rows : the training rows, which are read only by the steps that need them. None if some are
        known only by their moments.
    fold_options : how rows are assigned to the inner folds.
    workers : run the inner folds, and report progress.
    computes_importance : whether a kernel model gets the permutation importance of its columns.
    """

    labelled_moments: LabelledMoments
    priors_and_costs: PriorsAndCosts
    rows: Dataset | None
    fold_options: FoldOptions
    workers: Workers = field(default_factory=SerialWorkers)
    computes_importance: bool = False

    def train(self, options: FitOptions) -> TrainingResult:
        """Select, fit and calibrate the model of `options`, and set its cut-off.

        Raises
        ------
        NoInformativeFeaturesError
            If the rows cannot distinguish the classes.
        """
        labelled_moments = self.labelled_moments
        if len(labelled_moments.classes) < 2:
            raise NoInformativeFeaturesError("too-few-classes", "Two or more classes are needed.")
        moments = (
            labelled_moments.get_model_moments()
            if labelled_moments.rare_levels
            else labelled_moments.moments
        )
        with translate_solver_errors():
            require_variance(moments)
            if option_text := options.option_requiring_rows:
                training_result = self._train_with_sample(
                    options, self._require_split_rows(option_text)
                )
            else:
                training_result = self._fit_gaussian(options, sample=None)
        if cutoff := self.priors_and_costs.cutoff:
            training_result = replace(
                training_result, classifier=training_result.classifier.with_cutoff(*cutoff)
            )
        if labelled_moments.saved_options.imputes:
            rarely_missing_columns = [
                name
                for name, level_counts in labelled_moments.compute_level_counts().items()
                if level_counts.get(MISSING_LEVEL, 0) < _MIN_MISSING_COUNT
            ]
            encoder = training_result.encoder.without_missing_level(rarely_missing_columns)
            training_result = replace(training_result, encoder=encoder)
        return training_result

    def _split_rows(self, labelled_moments: LabelledMoments) -> RowsInFolds | None:
        """Return a sample of the rows in inner folds, or None if there are no rows."""
        if self.rows is None:
            return None
        batch = self.rows.sample()
        return RowsInFolds(batch, labelled_moments, self.fold_options) if len(batch) else None

    def _require_split_rows(self, option_text: Text) -> RowsInFolds:
        """Return the rows in folds, or raise an error that names the option that needs them."""
        sample = self._split_rows(self.labelled_moments)
        if sample is None or not sample.has_two_held_out_classes:
            raise NoInformativeFeaturesError(
                "too-few-held-out-classes",
                t"{option_text} must hold out rows of two classes or more, and still have some of "
                t"each to train on. Here a class is only one row, group or contiguous block.",
            )
        return sample

    def _train_with_sample(self, options: FitOptions, sample: RowsInFolds) -> TrainingResult:
        """Train a model whose `options` require held-out rows, as a search or a recall does."""
        if target_recall := self.priors_and_costs.recall:
            self._validate_unit_count(sample, *target_recall)
        if not options.uses_search:
            return self._fit_candidate(options, sample)
        options, search_result = search_hyperparameters(
            sample, self.priors_and_costs, options, self.workers
        )
        trainer = self
        if options.added_steps:
            trainer = self._with_preprocessing(options.added_steps)
            sample = replace(sample, labelled_moments=trainer.labelled_moments)
        return replace(trainer._fit_candidate(options, sample), search_result=search_result)

    def _with_preprocessing(self, steps: PreprocessingSteps) -> Trainer:
        """Return the trainer of the rows after `steps`, which takes a pass over them."""
        assert self.rows is not None
        labelled_moments = self.labelled_moments
        template = replace(
            labelled_moments,
            encoder=labelled_moments.encoder.with_preprocessing(steps),
            # A rare 0/1 column cannot be recognised once it is transformed.
            single_row_levels=frozenset(labelled_moments.rare_levels),
        )
        return replace(
            self, labelled_moments=recompute_moments(template, self.rows, template.by_class)
        )

    def _fit_candidate(self, options: FitOptions, sample: RowsInFolds) -> TrainingResult:
        """Fit the one model of `options`, with the cut-off for any target recall."""
        log_likelihoods = None
        if options.kernel:
            training_result, log_likelihoods = self._fit_kernel(options, sample)
        else:
            training_result = self._fit_gaussian(options, sample)
        classifier = training_result.classifier
        if self.priors_and_costs.recall:
            validate_covariance_stability(classifier, options)
            cutoff = self._find_recall_cutoff(training_result, options, sample, log_likelihoods)
            classifier = classifier.with_cutoff(*cutoff)
        return replace(training_result, classifier=classifier)

    def _validate_unit_count(self, sample: RowsInFolds, class_index: int, recall: float) -> None:
        unit_count = len(np.unique(sample.units[sample.inner_folds.labels == class_index]))
        class_name = self.labelled_moments.classes[class_index]
        validate_recall_sample_size(recall, class_name, unit_count, "sampling units")

    def _fit_gaussian(self, options: FitOptions, sample: RowsInFolds | None) -> TrainingResult:
        """Fit a linear or quadratic model, and tune it on held-out rows if it needs that."""
        hyperparameters = build_hyperparameters(options)
        labelled_moments = self.labelled_moments
        if hyperparameters.needs_class_scatters and not labelled_moments.moments.by_class:
            assert self.rows is not None
            labelled_moments = recompute_moments(labelled_moments, self.rows, by_class=True)
        solution = solve(
            labelled_moments.get_model_moments(), self.priors_and_costs, hyperparameters
        )
        held_out = None
        if solution.has_too_few_rows or hyperparameters.should_calibrate(solution.has_few_units):
            if sample is None or labelled_moments is not self.labelled_moments:
                sample = self._split_rows(labelled_moments)
            if sample is not None and sample.has_two_held_out_classes:
                solution, held_out = self._tune_solution(solution, sample, hyperparameters)
        candidate_encoder, _ = labelled_moments.model_features
        encoder = candidate_encoder.with_features(solution.selected_features)
        return TrainingResult(
            options, labelled_moments, encoder, solution.classifier, solution, held_out
        )

    def _tune_solution(
        self, solution: Solution, sample: RowsInFolds, hyperparameters: Hyperparameters
    ) -> tuple[Solution, HeldOutScores | None]:
        inner_folds = sample.extend_to_all_rows(by_class=hyperparameters.needs_class_scatters)
        cell_count = len(inner_folds.x) * inner_folds.n_classes
        if cell_count >= _MAX_HELD_OUT_CELLS:
            inner_folds = replace(inner_folds, stride=cell_count // _MAX_HELD_OUT_CELLS + 1)
        if solution.has_too_few_rows and has_missing_values(inner_folds.x):
            # With too few rows, the moments were imputed with the means too.
            inner_folds = replace(inner_folds, x=sample.impute_means(inner_folds.x))
        is_parallel = _MIN_PARALLEL_CELLS < inner_folds.x.size <= _MAX_PARALLEL_CELLS
        workers = self.workers if is_parallel else SerialWorkers()
        solution, held_out = tune_solution(
            solution,
            inner_folds,
            priors_and_costs=self.priors_and_costs,
            hyperparameters=hyperparameters,
            map_function=workers.map,
        )
        if held_out is not None:
            cell_indices = np.ix_(inner_folds.held_out_indices, solution.selected_features)
            held_out = replace(held_out, hashes=hash_features(sample.inner_folds.x[cell_indices]))
        return solution, held_out

    def _fit_kernel(
        self, options: FitOptions, sample: RowsInFolds
    ) -> tuple[TrainingResult, Matrix]:
        """Return a kernel model, and its log likelihoods for the held-out rows of `sample`."""
        assert options.landmarks and options.bandwidth and options.ridge
        labelled_moments = self.labelled_moments
        inner_folds = sample.inner_folds
        positive_index = self.priors_and_costs.positive_index
        encoder, feature_indices = labelled_moments.model_features
        landmarks = sample.select_landmarks(options.landmarks, options.bandwidth)
        self.workers.report_progress(
            f"Fitting a kernel of {len(landmarks):,} landmarks to all the rows"
        )
        (kernel_folds,), similarity_moments = kernel_solver.cross_validate(
            inner_folds, landmarks, [options.ridge], self.workers.map
        )
        if len(inner_folds.x) < labelled_moments.moments.weight_sums.row_count:
            statistic = partial(
                kernel_solver.compute_similarity_moments, landmarks, inner_folds.n_classes
            )
            assert self.rows is not None
            similarity_moments = self.rows.map_reduce(
                wrap_statistic(statistic, labelled_moments, encoder)
            )
            similarity_moments = replace(
                similarity_moments, weight_sums=labelled_moments.moments.weight_sums
            )
        kernel, scores = kernel_solver.solve_kernel(
            similarity_moments, kernel_folds, inner_folds, positive_index
        )
        kernel, held_out = self._add_held_out_statistics(kernel, kernel_folds, sample, scores)
        moments = labelled_moments.get_model_moments().with_effective_weights()
        classifier = Classifier(
            discriminant=kernel,
            counts=moments.counts,
            priors=self.priors_and_costs.priors,
            costs=self.priors_and_costs.costs,
            means=np.ascontiguousarray(moments.means),
            center=landmarks.center,
            axes=np.empty((0, len(feature_indices))),
            eigenvalues=held_out.compute_eigenvalues(),
            positive_index=positive_index,
        )
        training_result = TrainingResult(
            options, labelled_moments, encoder, classifier, moments, held_out
        )
        return training_result, kernel_folds.log_likelihoods

    def _add_held_out_statistics(
        self,
        kernel: KernelDiscriminant,
        kernel_folds: kernel_solver.KernelFolds,
        sample: RowsInFolds,
        scores: Matrix,
    ) -> tuple[KernelDiscriminant, HeldOutScores]:
        """Return `kernel` with its support radius and importance, and a sample of `scores`."""
        inner_folds = sample.inner_folds
        sample_indices = kernel_held_out.sample_held_out_rows(inner_folds, sample.stratified_order)
        held_out = kernel_held_out.build_held_out_scores(
            kernel,
            inner_folds,
            scores=scores,
            sample_indices=sample_indices,
            clusters=sample.clusters,
            landmark_indices=sample.distinct_indices[: len(kernel.landmarks)],
        )
        row_indices = inner_folds.held_out_indices[sample_indices]
        held_out = replace(held_out, hashes=hash_features(inner_folds.x[row_indices]))
        kernel = replace(kernel, support_radius=kernel_held_out.estimate_support_radius(held_out))
        if self.computes_importance:
            encoder, _ = self.labelled_moments.model_features
            importance = kernel_held_out.compute_permutation_importance(
                kernel_folds,
                inner_folds,
                sample_indices=sample_indices,
                feature_columns=find_indices(encoder.feature_columns, encoder.column_names),
                priors=self.priors_and_costs.priors,
                map_function=self.workers.map,
            )
            importance = np.pad(importance, (0, len(encoder.columns) - len(importance)))
            kernel = replace(kernel, importance=importance)
        return kernel, held_out

    def _find_recall_cutoff(
        self,
        training_result: TrainingResult,
        options: FitOptions,
        sample: RowsInFolds,
        log_likelihoods: Matrix | None,
    ) -> tuple[int, float]:
        """Return the class and cut-off for the target recall, from held-out `log_likelihoods`.

        If those are None, the linear or quadratic model is cross-validated here.
        """
        assert self.priors_and_costs.recall
        inner_folds = sample.inner_folds
        if log_likelihoods is None:
            assert isinstance(training_result.solution, Solution)
            if inner_folds.x.size <= _MIN_PARALLEL_CELLS:
                inner_folds = replace(inner_folds, folds=sample.assign_folds(BLOCK_COUNT))
            likelihoods = HeldOutLikelihoods(inner_folds, self.priors_and_costs, self.workers.map)
            hyperparameters = build_hyperparameters(options)
            selected_shrinkage = get_selected_shrinkage(training_result.solution, hyperparameters)
            log_likelihoods, _, _ = likelihoods.predict(hyperparameters, selected_shrinkage)
        log_posteriors = training_result.classifier.unsmoothed.apply_priors(log_likelihoods)
        class_index, cutoff = sample.find_cutoff(
            log_posteriors, *self.priors_and_costs.recall, inner_folds=inner_folds
        )
        # The cut-off applies to smoothed probabilities, so it is smoothed in the same way.
        calibration = training_result.classifier.calibration
        floor = float(calibration.get_floors(2)[class_index])
        return class_index, (1 - calibration.smoothing) * cutoff + floor
