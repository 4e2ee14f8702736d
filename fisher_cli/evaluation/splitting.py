"""Choosing the folds of a cross-validation, by the options or else by the rows."""

from collections.abc import Callable

from fisher_cli import limits
from fisher_cli.data.batch import Batch
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.dataset.grouping import describe_inferred_group, infer_group
from fisher_cli.dataset.scanned_input import ScannedInput
from fisher_cli.messages.errors import DataError, LimitError
from fisher_cli.messages.formatting import pluralize, quote_text
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import Message
from fisher_cli.options import SplitOptions
from fisher_cli.records import Record, merge_all, replace
from fisher_cli.sampling.row_sample import RowSample
from fisher_cli.sampling.splitters import (
    NEGLIGIBLE_DUPLICATE_PROPORTION,
    BlockedKFold,
    GroupKFold,
    Groups,
    HashedKFold,
    Splitter,
    StratifiedKFold,
    count_groups,
    create_stratified_splitter,
)

DEFAULT_FOLD_COUNT = 10
_LEAVE_ONE_OUT = Option("loo", True)
_COUNTS_TABLE_NOTE = Message(
    "folds-of-counts",
    t"Folds hold out a whole cell of this table of counts, which understates the accuracy. "
    t"Use {_LEAVE_ONE_OUT}, which holds out one observation at a time.",
)


class SplitPlan(Record):
    """How rows are held out."""

    splitter: Splitter | None  # None leaves out one row at a time
    title: str
    notes: tuple[Message, ...] = ()
    group: str | None = None
    duplicates: StratifiedKFold | None = None  # without a splitter: the rows to leave out together

    def assign_folds(self, scanned_input: ScannedInput, rows: Dataset) -> Dataset:
        """Return a view of `rows` with their folds and clusters, and only the group identifier."""
        folded = rows.transform_in_order(self._create_assigner)

        def draw_sample() -> Batch:
            batches = folded.iter_batches()
            samples = (RowSample.from_batch(batch, scanned_input.encoder) for batch in batches)
            return merge_all(samples).get_batch()

        return folded.with_sampler(draw_sample)

    def resplit(self, scanned_input: ScannedInput, rows: Dataset, seed: int) -> SplitPlan:
        """Return the same kind of folds for another `seed`, or for `rows` with other labels."""
        splitter = self.splitter
        if isinstance(splitter, GroupKFold):
            groups = count_groups(rows.iter_batches(), scanned_input.classes)[splitter.column]
            return replace(self, splitter=replace(splitter, seed=seed, groups=groups))
        if self.duplicates is not None:
            duplicates = stratify_rows(scanned_input, rows, self.duplicates.fold_count, seed)
            assert isinstance(duplicates, StratifiedKFold)
            return replace(self, duplicates=duplicates)
        if splitter is None or isinstance(splitter, BlockedKFold):
            return self
        return replace(self, splitter=stratify_rows(scanned_input, rows, splitter.fold_count, seed))

    def _create_assigner(self) -> Callable[[Batch], Batch]:
        assign_folds = self.splitter and self.splitter.create_assigner()
        assign_clusters = self.duplicates and self.duplicates.create_assigner()

        def assign_batch(batch: Batch) -> Batch:
            batch = batch.with_group_column(self.group)
            if assign_clusters:
                batch = replace(batch, clusters=assign_clusters(batch).clusters)
            return assign_folds(batch) if assign_folds else batch

        return assign_batch


def stratify_rows(
    scanned_input: ScannedInput, rows: Dataset, fold_count: int, seed: int
) -> StratifiedKFold | HashedKFold:
    """Return the splitter that keeps duplicate `rows` together. It may take a pass."""
    return create_stratified_splitter(
        rows.iter_batches(),
        scanned_input.encoder,
        scanned_input.classes,
        scanned_input.varying_features,
        scanned_input.summary.skipped.kept_by_class.total(),
        fold_count,
        seed,
    )


def choose_split(
    scanned_input: ScannedInput, options: SplitOptions, *, needs_rows: bool
) -> SplitPlan:
    """Choose the folds. `needs_rows` says that each fit is too slow to default to leave-one-out."""
    fold_count = options.folds or DEFAULT_FOLD_COUNT
    plan = scanned_input.plan
    has_dropped_columns = len(plan.encoder.columns) > len(scanned_input.encoder.columns)
    groups_by_column = {}
    if plan.group or (options.should_infer_group and (plan.identifiers or has_dropped_columns)):
        groups_by_column = count_groups(scanned_input.rows.iter_batches(), scanned_input.classes)
    if plan.group is not None:
        return _split_by_group(scanned_input, options, plan.group, groups_by_column[plan.group])

    splitter = stratify_rows(scanned_input, scanned_input.rows, fold_count, options.seed)
    duplicate_count = splitter.duplicate_count if isinstance(splitter, StratifiedKFold) else 0
    if options.blocked:
        row_count = sum(map(len, scanned_input.rows.iter_batches()))
        notes = _create_duplicate_notes(duplicate_count, Option("blocked", True))
        return SplitPlan(BlockedKFold(fold_count, row_count), f"{fold_count}-fold blocked", notes)

    group = None
    if options.should_infer_group:
        group = infer_group(scanned_input, groups_by_column, duplicate_count)
    if group is not None and (not options.loo or _has_material_repeats(groups_by_column[group])):
        split = _split_by_group(scanned_input, options, group, groups_by_column[group])
        note = Message("inferred-group", describe_inferred_group(scanned_input, group))
        return replace(split, notes=(note,))
    if options.loo:
        return _split_by_row(splitter, duplicate_count)
    title = f"{fold_count}-fold stratified"
    if not _is_table_of_counts(scanned_input, splitter):
        return SplitPlan(splitter, title)
    if options.folds or options.repeats or needs_rows:
        return SplitPlan(splitter, title, (_COUNTS_TABLE_NOTE,))
    return _split_by_row(splitter, duplicate_count)


def _split_by_group(
    scanned_input: ScannedInput, options: SplitOptions, column: str, groups: Groups
) -> SplitPlan:
    group_count = len(groups.hashes)
    if group_count < 2:
        raise DataError(
            "too-few-groups",
            t"{Option('group')} needs two or more groups, and {quote_text(column)} has "
            t"{group_count}.",
        )
    fold_count = min(options.folds or DEFAULT_FOLD_COUNT, group_count)
    title = f"{fold_count}-fold grouped"
    if options.loo:
        _check_group_count(scanned_input, column, group_count)
        fold_count = group_count
        title = "Leave-one-group-out"
    splitter = GroupKFold(fold_count, options.seed, scanned_input.encoder, column, groups)
    return SplitPlan(splitter, title, group=column)


def _check_group_count(scanned_input: ScannedInput, column: str, group_count: int) -> None:
    feature_count = scanned_input.encoder.n_features
    row_count = scanned_input.summary.skipped.kept_by_class.total()
    cell_count = min(row_count, group_count * feature_count) * feature_count
    if group_count > limits.MAX_STRATIFIED_GROUPS or cell_count > limits.MAX_FOLD_CELLS:
        raise LimitError(
            "too-many-groups",
            t"{_LEAVE_ONE_OUT} fits a model for each group of {quote_text(column)}. The limits are "
            t"{limits.MAX_STRATIFIED_GROUPS:,} groups, and {limits.MAX_FOLD_CELLS:,} for groups × "
            t"features². Use {Option('folds')}.",
        )


def _split_by_row(splitter: StratifiedKFold | HashedKFold, duplicate_count: int) -> SplitPlan:
    if isinstance(splitter, StratifiedKFold) and splitter.duplicate_weights is not None:
        return SplitPlan(None, "Leave-one-out", duplicates=splitter)
    return SplitPlan(
        None, "Leave-one-out", _create_duplicate_notes(duplicate_count, _LEAVE_ONE_OUT)
    )


def _is_table_of_counts(
    scanned_input: ScannedInput, splitter: StratifiedKFold | HashedKFold
) -> bool:
    """Return whether few rows each hold many independent observations."""
    has_many_rows = scanned_input.summary.skipped.used_count > limits.MAX_REFITTED_ROWS
    if scanned_input.plan.weights is None or has_many_rows:
        return False
    is_independent = isinstance(splitter, StratifiedKFold) and splitter.duplicate_weights is None
    return is_independent and float(scanned_input.sampled_rows.count_observations().mean()) >= 2


def _has_material_repeats(groups: Groups) -> bool:
    return bool(groups.sizes.mean() > 1 + NEGLIGIBLE_DUPLICATE_PROPORTION)


def _create_duplicate_notes(duplicate_count: int, option: Option) -> tuple[Message, ...]:
    if not duplicate_count:
        return ()
    text = (
        t"The input has {pluralize(duplicate_count, 'duplicate row')}. {option} may predict a row "
        t"from its duplicate, which inflates the accuracy. The default folds keep duplicates "
        t"together."
    )
    return (Message("duplicates-across-folds", text),)
