"""The moments of a dataset in which some rows have missing numbers, estimated by EM."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fisher_cli.data.batch import Batch
from fisher_cli.dataset.dataset import Dataset
from fisher_cli.messages.errors import DataError
from fisher_cli.messages.formatting import format_names, quote_text, select_plural_form
from fisher_cli.messages.text import Option
from fisher_cli.messages.warnings import emit_warning
from fisher_cli.model.features import FeatureEncoder
from fisher_cli.model.labelled_moments import LabelledMoments, collect_levels
from fisher_cli.model.skipped import SkippedRows
from fisher_cli.options import SavedReadOptions
from fisher_cli.records import merge_all, replace
from fisher_cli.stats.conditional import find_incomplete_rows
from fisher_cli.stats.em import ImputationResult, RowReducer, Statistic, estimate_moments_by_em

_MAX_WARNED_CLASSES = 3


def split_complete_rows(batch: Batch) -> tuple[Batch, Batch]:
    """Return the rows of `batch` that have every number, and the other rows."""
    is_incomplete = find_incomplete_rows(batch.numbers)
    return batch.filter_rows(~is_incomplete), batch.take(np.flatnonzero(is_incomplete))


def select_incomplete_rows(batch: Batch) -> Batch:
    """Return the rows of `batch` that have a missing number."""
    return batch.take(np.flatnonzero(find_incomplete_rows(batch.numbers)))


def impute_moments(
    complete: LabelledMoments, incomplete_rows: Dataset, *, validates: bool
) -> LabelledMoments:
    """Return the moments of all rows. Each EM iteration is a pass over `incomplete_rows`.

    `complete` holds the moments of the other rows, with every class and level of both. If
    `validates`, a column with no values is an error, and a weak estimate gives a warning.
    """
    result = estimate_moments_by_em(complete.moments, create_row_reducer(incomplete_rows, complete))
    return apply_imputation(complete, result, validates=validates)


def create_row_reducer(rows: Dataset, labelled_moments: LabelledMoments) -> RowReducer:
    """Return a function that merges a statistic over `rows`, encoded as `labelled_moments` is."""
    return lambda statistic: rows.map_reduce(wrap_statistic(statistic, labelled_moments))


def apply_imputation(
    complete: LabelledMoments, result: ImputationResult, *, validates: bool
) -> LabelledMoments:
    """Return `complete` with the moments of `result`. See `impute_moments` for `validates`."""
    labelled_moments = replace(complete, moments=result.moments)
    if validates:
        _validate_imputation(labelled_moments, result)
    return labelled_moments


def compute_labelled_moments(
    rows: Dataset, label: str, encoder: FeatureEncoder, *, by_class: bool | None, imputes: bool
) -> LabelledMoments:
    """Return the moments of `rows`, which may have missing numbers only if `imputes`."""
    labelled_moments = rows.map_reduce(
        partial(_summarize_complete_rows, label, encoder, by_class, imputes)
    )
    if not imputes:
        return labelled_moments
    if labelled_moments.skipped.imputed_row_count:
        labelled_moments = impute_moments(
            labelled_moments, rows.transform(select_incomplete_rows), validates=True
        )
    return replace(labelled_moments, saved_options=SavedReadOptions(imputes=True))


def recompute_moments(
    template: LabelledMoments, rows: Dataset, by_class: bool | None
) -> LabelledMoments:
    """Return `template` with the moments of `rows`, in which missing numbers are imputed."""
    summarize = partial(_summarize_complete_rows, template.label, template.encoder, by_class, True)
    labelled_moments = rows.map_reduce(summarize).expand_levels(template.classes, template.encoder)
    if labelled_moments.skipped.imputed_row_count:
        labelled_moments = impute_moments(
            labelled_moments, rows.transform(select_incomplete_rows), validates=False
        )
    return replace(
        template,
        moments=labelled_moments.moments,
        by_class=by_class,
        constant_values=labelled_moments.constant_values,
    )


def wrap_statistic(
    statistic: Statistic, labelled_moments: LabelledMoments, encoder: FeatureEncoder | None = None
) -> Callable[[Batch], Any]:
    """Turn a `statistic` of arrays into a picklable function of batches, for `map_reduce`.

    The batches have the columns of `labelled_moments`. `encoder` selects some; by default, all.
    """
    return partial(
        _apply_statistic,
        statistic,
        labelled_moments.encoder,
        encoder or labelled_moments.encoder,
        labelled_moments.classes,
    )


def _apply_statistic(
    statistic: Statistic,
    input_encoder: FeatureEncoder,
    encoder: FeatureEncoder,
    classes: tuple[str, ...],
    batch: Batch,
) -> Any:
    chunks = encoder.select_columns(batch, input_encoder).iter_chunks(len(encoder.feature_keys))
    return merge_all(
        statistic(encoder.transform(chunk), chunk.labels.get_codes_for(classes), chunk.weights)
        for chunk in chunks
        if chunk.labels
    )


def _summarize_complete_rows(
    label: str, encoder: FeatureEncoder, by_class: bool | None, imputes: bool, batch: Batch
) -> LabelledMoments:
    """Return the moments of the complete rows of `batch`, with the count of the other rows."""
    assert batch.labels is not None
    complete_rows = split_complete_rows(batch)[0] if imputes else batch
    labelled_moments = LabelledMoments.from_batch(complete_rows, label, encoder, by_class)
    incomplete_count = len(batch) - len(complete_rows)
    if incomplete_count:  # those rows may have classes and levels of their own
        levels = [tuple(collect_levels(column.counts, len(batch))) for column in batch.categoricals]
        classes = batch.labels.get_observed_levels()
        labelled_moments = labelled_moments.expand_levels(classes, encoder.with_levels(levels))
    skipped = SkippedRows(
        read_count=len(batch),
        kept_by_class=Counter(batch.labels.counts),
        imputed_row_count=incomplete_count,
    )
    return replace(labelled_moments, skipped=skipped)


def _validate_imputation(labelled_moments: LabelledMoments, result: ImputationResult) -> None:
    names = labelled_moments.encoder.feature_columns
    is_unobserved = result.is_unobserved
    if empty_columns := list(compress(names, np.all(is_unobserved, axis=0))):
        subject = select_plural_form(empty_columns, "Column {} has", "Columns {} have")
        raise DataError(
            "nothing-to-impute-from",
            t"{subject} only missing values, so imputation is impossible. "
            t"Leave it out with {Option('exclude')}.",
        )
    class_indices = np.flatnonzero(
        is_unobserved.any(axis=1) & (labelled_moments.moments.counts > 0)
    )
    for index in class_indices[:_MAX_WARNED_CLASSES]:
        columns = format_names(list(compress(names, is_unobserved[index])))
        emit_warning(
            "class-without-values",
            f"Class {quote_text(labelled_moments.classes[index])} has no value in {columns}, "
            "so the data do not determine its mean there.",
        )
    if not result.has_converged:
        emit_warning(
            "imputation-not-converged",
            t"Imputation did not converge, so the model is approximate. "
            t"Leave out the columns with the most missing values ({Option('exclude')}).",
        )
