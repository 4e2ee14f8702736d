"""The permutation test: how often permuted labels score as well as the true ones."""

from collections.abc import Callable

import numpy as np

from fisher_cli.data.batch import Batch, Categorical
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.evaluation.fold_run import CrossValidationRun, CrossValidator
from fisher_cli.evaluation.results import PermutationTest
from fisher_cli.evaluation.splitting import stratify_rows
from fisher_cli.execution.workers import Workers
from fisher_cli.model.metrics import Metrics
from fisher_cli.model.row_hashes import hash_labelled_rows
from fisher_cli.model.search_result import to_loss
from fisher_cli.records import Record, replace
from fisher_cli.sampling.sampling_units import assign_units
from fisher_cli.sampling.splitters import StratifiedKFold
from fisher_cli.stats.arrays import Indices, Mask, Vector
from fisher_cli.training.criterion import compute_score

# A class's proportion of the rows may differ by this much from its mean over the permutations.
_PROPORTION_TOLERANCE = 0.01


class LabelPermuter(Record):
    """Permutes labels among units: a row with its duplicates, or a whole group of one class.

    The units of a group with several classes exchange labels only within that group.
    """

    row_units: Indices
    unit_labels: Indices
    unit_strata: Indices  # ascending; 0, or the number of a group with several classes
    unit_weights: Vector

    @classmethod
    def from_rows(cls, scanned_input: ScannedInput, group: str | None) -> LabelPermuter:
        """Find the units of the rows of `scanned_input`, with the identifier `group`."""
        # With a fold for each row, only duplicates share one.
        splitter = stratify_rows(
            scanned_input, scanned_input.rows, scanned_input.skipped.used_count, seed=0
        )
        assign_folds = splitter.create_assigner()
        key_parts = []
        weight_parts = []
        for batch in scanned_input.rows.iter_batches():
            assert batch.labels is not None
            labels = batch.labels.get_codes_for(scanned_input.classes)
            if isinstance(splitter, StratifiedKFold):
                distinct_rows = np.asarray(assign_folds(batch).folds)
            else:
                distinct_rows = hash_labelled_rows(batch, scanned_input.encoder, labels).view(
                    np.intp
                )
            groups = np.ones(len(batch), np.intp)
            if group is not None:
                groups = assign_units(batch.with_group_column(group), distinct_rows)
            key_parts.append([labels, distinct_rows, groups])
            weight_parts.append(np.ones(len(batch)) if batch.weights is None else batch.weights)

        labels, distinct_rows, groups = np.hstack(key_parts)
        return cls.from_keys(labels, distinct_rows, groups, np.concatenate(weight_parts))

    @classmethod
    def from_keys(
        cls, labels: Indices, distinct_rows: Indices, groups: Indices, weights: Vector
    ) -> LabelPermuter:
        """Find the units from codes that are equal for duplicate rows, and for those of a group."""
        groups = np.unique(groups, return_inverse=True)[1]
        is_mixed = _find_mixed_groups(groups, labels)[groups]
        row_keys = np.array([(groups + 1) * is_mixed, np.where(is_mixed, distinct_rows, groups)])
        unit_keys, first_rows, row_units = np.unique(
            row_keys, axis=1, return_index=True, return_inverse=True
        )
        row_units = row_units.ravel()
        unit_weights = np.bincount(row_units, weights).astype(float)
        return cls(row_units, labels[first_rows], unit_keys[0], unit_weights)

    @property
    def keeps_proportions(self) -> bool:
        """False if the units of one class are larger, so that permutations move the baseline."""
        strata = np.unique(self.unit_strata, return_inverse=True)[1]
        mean_weights = np.bincount(strata, self.unit_weights) / np.bincount(strata)
        shifts = np.bincount(self.unit_labels, self.unit_weights - mean_weights[strata])
        return bool(abs(shifts).max() <= _PROPORTION_TOLERANCE * self.unit_weights.sum())

    def permute_labels(self, rng: np.random.Generator) -> Indices:
        """Return each row's class after one permutation."""
        order = np.lexsort([rng.random(len(self.unit_labels)), self.unit_strata])
        return self.unit_labels[order][self.row_units]


def run_permutation_test(
    run: CrossValidationRun, metrics: Metrics, workers: Workers
) -> PermutationTest:
    """Compare `run`, which gave `metrics`, with runs that split, search and fit permuted labels."""
    validator = run.validator
    scanned_input = validator.scanned_input
    count = validator.split_options.permutations or 0
    seed = validator.split_options.seed
    metric = validator.fit_options.optimize or "cost"
    permuter = LabelPermuter.from_rows(scanned_input, validator.split.group)

    workers.report_progress("Permuting the labels", 0)
    if not permuter.keeps_proportions:  # only a score that ignores them is comparable
        metric = "auc" if metric == "auc" else "balanced_accuracy"
        validator = _with_equal_priors(validator)
        run, metrics = validator.run_again(scanned_input.rows, seed)

    def score_run(run: CrossValidationRun, metrics: Metrics) -> float:
        trainer = run.trainer
        return compute_score(
            metrics, metric, trainer.full_moments.classes, trainer.priors_and_costs
        )

    def score_permutation(index: int) -> float:
        labels = permuter.permute_labels(np.random.default_rng([seed, index]))
        rows = _with_labels(scanned_input.rows, Categorical(labels, scanned_input.classes))
        return score_run(*validator.run_again(rows, seed))

    permuted_scores = []
    for done_count, score in enumerate(workers.map(score_permutation, range(count)), 1):
        permuted_scores.append(score)
        workers.report_progress(f"Permutation {done_count:,} of {count:,}", done_count / count)
    true_score = score_run(run, metrics)
    max_loss = to_loss(true_score, metric) + 1e-12
    return PermutationTest(
        permutation_count=count,
        as_good_count=sum(to_loss(score, metric) <= max_loss for score in permuted_scores),
        metric=metric,
        score=true_score,
        permuted_mean=float(np.mean(permuted_scores)),
    )


def _with_labels(rows: Dataset, labels: Categorical) -> Dataset:
    """Return a view of `rows` in which `labels`, one for each row, replace their own."""

    def create_relabeller() -> Callable[[Batch], Batch]:
        stop = 0

        def replace_labels(batch: Batch) -> Batch:
            nonlocal stop
            start = stop
            stop += len(batch)
            return replace(batch, labels=labels.take(slice(start, stop)))

        return replace_labels

    return rows.transform_in_order(create_relabeller)


def _with_equal_priors(validator: CrossValidator) -> CrossValidator:
    options = replace(
        validator.fit_options, priors="equal", cost=(), cutoff=None, recall=None, threshold="bayes"
    )
    return replace(validator, fit_options=options, threshold_log_odds=None)


def _find_mixed_groups(groups: Indices, labels: Indices) -> Mask:
    """Return, for each group, whether its rows have more than one class."""
    any_label = np.empty(groups.max() + 1, np.intp)
    any_label[groups] = labels
    return np.bincount(groups, labels != any_label[groups]) > 0
